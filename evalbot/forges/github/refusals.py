"""Why GitHub did not do what was asked, and what a person can do about it."""

import math
import time
from collections.abc import Mapping

from evalbot.errors import EvalbotError
from evalbot.values import Json
from evalbot.wording import plural, shorten

PAUSE_SECONDS = 2.0
LONGEST_WAIT_SECONDS = 60


class Refused(EvalbotError):
    def __init__(
        self, said: str, remedy: str, *, status: int | None = None, wait: float | None = None
    ) -> None:
        """`wait` is the seconds after which another try might work; None if it would not."""
        super().__init__(f"{said}. {remedy}")
        self.said = said
        self.status = status
        self.wait = wait

    @property
    def is_forbidden(self) -> bool:
        return self.status == 403


def unreachable(url: str, error: Exception) -> Refused:
    remedy = "Check GITHUB_API_URL and the runner's network, then re-run the job."
    said = f"{url} gave no usable answer ({type(error).__name__})"
    return Refused(said, remedy, wait=PAUSE_SECONDS)


def refusal(status: int, body: Json, headers: Mapping[str, str], permission: str) -> Refused:
    """The error for a refused request.

    `permission` is what the request needs, as it is written in a workflow.
    """
    message = _message(body)
    said = f"GitHub answered {status}"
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
        return Refused(said, "The fault is GitHub's: re-run the job.", wait=PAUSE_SECONDS)
    remedies = {
        401: "The token is wrong or has expired: renew the one that is passed as `token`.",
        403: f"Give the job `{permission}` under `permissions`, or its own token that right.",
        404: (
            f"Check that the token can see this repository and has `{permission}`, "
            "and that GITHUB_API_URL is right."
        ),
        422: "Push a new commit, since GitHub may have dropped this one or hold too much on it.",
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
