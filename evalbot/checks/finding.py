"""What a check found, before `not` is applied."""

from dataclasses import dataclass

from evalbot.values import Json


@dataclass(frozen=True)
class Finding:
    holds: bool
    actual: Json = None
    message: str | None = None
    # False where there was nothing to test, so that `not` cannot make a pass of it.
    invertible: bool = True


def nothing_to_test(actual: Json, message: str) -> Finding:
    return Finding(False, actual, message, invertible=False)
