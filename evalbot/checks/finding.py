"""What a check found, before `not` is applied."""

from msgspec import Struct

from evalbot.values import Json


class Finding(Struct, frozen=True):
    # None where the check cannot judge what it met. It then fails, with or without `not`.
    holds: bool | None
    actual: Json = None
    message: str | None = None
    # From 0 to 1, where the check measures more than whether it holds.
    score: float | None = None

    def passes(self, negated: bool) -> bool:
        return self.holds is not None and self.holds != negated


def cannot_judge(actual: Json, why: str) -> Finding:
    return Finding(None, actual, why)


def scored(score: float, threshold: float | None, actual: Json, why: str | None = None) -> Finding:
    message = ": ".join(filter(None, [f"scored {score:.4g}", why]))
    return Finding(score >= (threshold or 1), actual, message, score)
