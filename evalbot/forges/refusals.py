"""Why the forge did not do what was asked, and what a person can do about it."""

import math
import time
from collections.abc import Mapping

from evalbot.bot import forge
from evalbot.bot.forge import Refused
from evalbot.values import Json
from evalbot.wording import plural, shorten

LONGEST_WAIT_SECONDS = 60


def unreachable(url: str, error: Exception) -> Refused:
    remedy = "Check GITHUB_API_URL and the runner's network, then re-run the job."
    said = f"{url} gave no usable answer ({type(error).__name__})"
    return Refused(said, remedy, wait=forge.PAUSE_SECONDS)


def refusal(
    host: str, status: int, body: Json, headers: Mapping[str, str], permission: str
) -> Refused:
    """The error for a refused request.

    `permission` is what the request needs, as it is written in a workflow.
    """
    message = _message(body)
    said = f"{host} answered {status}"
    if message:
        said += f" ({message})"
    if status == 429 or (status == 403 and _is_rate_limit(message, headers)):
        wait = _seconds_until_reset(headers)
        remedy = (
            f"The token's rate limit is spent: re-run the job in "
            f"{plural(max(1, math.ceil(wait / 60)), 'minute')}, or pass an App's token as `token`."
        )
        return Refused(said, remedy, wait=wait if wait <= LONGEST_WAIT_SECONDS else None)
    if status >= 500:
        return Refused(said, f"The fault is {host}'s: re-run the job.", wait=forge.PAUSE_SECONDS)
    remedies = {
        401: "The token is wrong or has expired: renew the one that is passed as `token`.",
        403: f"Give the job `{permission}` under `permissions`, or its own token that right.",
        404: (
            f"Check that the token can see this repository and has `{permission}`, "
            "and that GITHUB_API_URL is right."
        ),
        422: f"Push a new commit, since {host} may have dropped this one or hold too much on it.",
    }
    remedy = remedies.get(status, "Re-run the job, and report it to evalbot if this stays.")
    return Refused(said, remedy, status=status)


def _message(body: Json) -> str:
    if not isinstance(body, dict):
        return ""
    errors = body.get("errors")
    details = errors if isinstance(errors, list) else [errors]
    parts = [
        body.get("message"),
        *(d.get("message") if isinstance(d, dict) else d for d in details),
    ]
    return shorten(": ".join(str(part) for part in parts if part), 300)


def _is_rate_limit(message: str, headers: Mapping[str, str]) -> bool:
    return "rate limit" in message.lower() or "retry-after" in headers


def _seconds_until_reset(headers: Mapping[str, str]) -> float:
    after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
    if after.isdigit():
        return int(after)
    if reset.isdigit() and headers.get("x-ratelimit-remaining") == "0":
        return max(0, int(reset) + 1 - time.time())
    # What GitHub asks for when it names no time.
    return 60
