"""What a failed request means: try again, give up on this call, or on the whole endpoint."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from evalbot.models.call import NoAnswer, Unfinished
from evalbot.models.endpoint import Endpoint
from evalbot.models.http import NoResponse, Response
from evalbot.models.wire import events
from evalbot.values import Json, JsonObject, to_text
from evalbot.wording import gist

LONGEST_RETRY_AFTER = 60.0
_NO_MONEY = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "billing_error",
)
# Anthropic tells these apart from a faulty request by their words alone.
_NO_MONEY_IN_WORDS = re.compile(r"credit balance is too low|reached your specified .*usage limits")
# What a status of 429 or 5xx would have said, had the reply not begun already.
_PASSING = re.compile(
    r"(overloaded|api|timeout|rate_limit|server)_error|rate_limit_exceeded|408|429|5\d\d"
    r"|(throttling|serviceUnavailable|internalServer|modelStreamError)Exception"
)


@dataclass
class Fault(Exception):
    message: str
    # passing: worth another try. outage: not worth one. denied: no call here can succeed.
    # rejected: something is wrong with this request.
    kind: Literal["passing", "outage", "denied", "rejected"]
    # Fewer requests at a time might help.
    overload: bool = False
    status: int | None = None
    retry_after: float | None = None
    body: Json = None
    # The server says that it cannot serve for now, which is worth waiting out.
    busy: bool = False
    unreachable: bool = False


def explanation(body: Json) -> str:
    """The provider's own words, on one line. `body` is already masked."""
    words = body
    for key in ("error", "message", "detail"):
        if isinstance(words, list) and words:
            words = words[0]
        if isinstance(words, dict) and words.get(key):
            words = words[key]
    return gist(to_text(words), 400) or "(nothing)"


def of_response(endpoint: Endpoint, response: Response, body: Json) -> Fault:
    status = response.status
    said = f"HTTP {status}: {explanation(body)}"
    # Gemini says so with a 400.
    if status == 401 or "API_KEY_INVALID" in to_text(body):
        if endpoint.key_variable:
            return Fault(f"{endpoint.host} refused {endpoint.key_variable} ({said})", "denied")
        advice = "name the key's variable in the model's `api_key_env`"
        return Fault(f"{endpoint.host} wants a key: {advice} ({said})", "denied")
    if status == 402 or _is_out_of_money(body):
        return Fault(f"the account at {endpoint.host} has no credit or quota ({said})", "denied")
    if 300 <= status < 400:
        advice = "set the model's `base_url` to the final address"
        return Fault(f"{endpoint.host} redirects (HTTP {status}): {advice}", "rejected")
    overload = status == 429 or status >= 500
    passing = overload or status in (408, 409)
    message = f"{endpoint.host} answered {said}"
    if {"true": True, "false": False}.get(response.header("x-should-retry"), passing):
        wait = retry_after(response.header("retry-after"), response.header("retry-after-ms"))
        # A server that asks for no wait has nothing to wait out. A rate limit's 0 is rounded down.
        busy = status == 429 or (overload and wait != 0)
        return Fault(message, "passing", overload, status, wait, busy=busy)
    return Fault(message, "outage" if passing else "rejected", overload, status, body=body)


def of_success(endpoint: Endpoint, reply: Json, flaw: NoAnswer) -> Fault:
    """The fault in a reply without an answer, whose status was sent before anything went wrong."""
    error = _error_in(reply)
    if not error and isinstance(flaw, Unfinished):
        return Fault(f"{endpoint.host} sent no model's answer, but {flaw}", "passing")
    said = explanation(error or reply)
    if _is_out_of_money({"error": error}):
        return Fault(f"the account at {endpoint.host} has no credit or quota ({said})", "denied")
    passing = any(_PASSING.fullmatch(str(error.get(key))) for key in ("type", "code"))
    message = f"{endpoint.host} sent no model's answer, but: {said}"
    return Fault(message, "passing" if passing else "outage", overload=passing, busy=passing)


def _error_in(reply: Json) -> JsonObject:
    is_stream = events.is_stream(reply)
    with suppress(NoAnswer):
        for part in (event for _, event in events.events(reply)) if is_stream else [reply]:
            match part:
                case {"error": dict(error)} | {"response": {"error": dict(error)}}:
                    return error
                case {"choices": [{"error": dict(error)}, *_]} | ({"type": "error"} as error):
                    return error
    return {}


def of_connection(endpoint: Endpoint, error: NoResponse) -> Fault:
    host = endpoint.host
    match error.kind:
        case "insecure":
            return Fault(f"no secure connection to {host}: {error}", "outage")
        case "unreachable":
            return Fault(f"cannot reach {host}: {error}", "passing", unreachable=True)
        case "slow":
            return Fault(f"{host} sent {error}", "outage")
        case "invalid":
            advice = "check the model's `base_url` and `headers`, and any proxy's address"
            return Fault(f"cannot make a request to {host}: {advice}", "rejected")
        case "broken":
            return Fault(f"the connection to {host} broke", "passing", overload=True)


def retry_after(when: str, milliseconds: str = "") -> float | None:
    from email.utils import parsedate_to_datetime

    readings = (
        lambda: float(milliseconds) / 1000,
        lambda: float(when),
        lambda: parsedate_to_datetime(when).timestamp() - time.time(),
    )
    for read in readings:
        with suppress(ValueError):
            if (seconds := read()) >= 0:  # type: ignore[no-untyped-call]
                return float(min(seconds, LONGEST_RETRY_AFTER))
    return None


def _is_out_of_money(body: Json) -> bool:
    error = body.get("error") if isinstance(body, dict) else None
    if not isinstance(error, dict):
        return False
    if _NO_MONEY_IN_WORDS.search(str(error.get("message"))):
        return True
    labels = str(error.get("type")), str(error.get("code"))
    return any(label in _NO_MONEY or label.endswith("_spend_limit_exceeded") for label in labels)
