"""The kind that scores a ranked list against the items that belong in it."""

import math
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field

from evalbot.checks.finding import Finding, cannot_judge
from evalbot.checks.kind import THRESHOLD, Key, tidy
from evalbot.checks.observed import ReplyOutput
from evalbot.checks.shapes import composed, mismatch
from evalbot.checks.values import ValueCheck
from evalbot.results import Score
from evalbot.values import Json, is_number, to_text
from evalbot.wording import some_names

MEASURES = ("recall", "precision", "mrr", "ndcg")


def _is_id(value: Json) -> bool:
    return is_number(value) or (isinstance(value, str) and bool(value))


def _id(value: Json) -> str:
    """A spreadsheet cannot tell 7 from "7"."""
    return to_text(composed(tidy(value)))


def _gains(relevant: Json) -> dict[str, float]:
    """How relevant each id is."""
    if isinstance(relevant, dict):
        if not all(is_number(gain) and gain >= 0 for gain in relevant.values()):
            raise ValueError("each id's relevance must be a number, 0 or more")
        return {_id(item): gain for item, gain in relevant.items() if gain}
    items = relevant if isinstance(relevant, list) else [relevant]
    if not all(map(_is_id, items)):
        raise ValueError("must be an id, a list of ids, or a mapping of ids to their relevance")
    return dict.fromkeys(map(_id, items), 1)


def _valid_relevant(relevant: Json) -> Json:
    if not _gains(relevant):
        raise ValueError("names nothing relevant, so there is nothing to find")
    return relevant


def _discounted(gains: list[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


class Retrieves(ValueCheck):
    key = "retrieves"
    takes = Key(
        Annotated[Json, AfterValidator(_valid_relevant)],
        "A ranked list has these ids. It gives recall, precision, MRR and nDCG.",
    )
    options: ClassVar = {
        "k": Key(Annotated[int, Field(ge=1)], "With `retrieves`: how many of the first count."),
        "threshold": THRESHOLD,
    }
    score_name = "retrieval"

    def __init__(self, given: dict[str, Json]) -> None:
        super().__init__(given)
        if self.negated:
            raise ValueError("`not` does not go with `retrieves`; use `contains_any`")
        self._gains = _gains(self.value)
        self._k: int | None = given.get("k")

    def _is_as_strict(self, other: Self) -> bool:
        return (self._gains, self._k) == (other._gains, other._k) and self._asks_as_much(other)

    @property
    def expected(self) -> Json:
        return self._expected_with("k", "threshold")

    @classmethod
    def worded(cls, expected: Json) -> str:
        has_options = isinstance(expected, dict) and cls.key in expected
        return to_text(expected) if has_options else super().worded(expected)

    def compare(self, value: Json) -> Finding:
        if isinstance(value, ReplyOutput):
            value = value.text if value.data is None else value.data
        if not isinstance(value, list):
            return cannot_judge(value, mismatch(value, {"array"}))
        if not all(map(_is_id, value)):
            return cannot_judge(value, "its items are not ids; add a `path` such as `[].id`")
        top = [_id(item) for item in value[: self._k]]
        missed = [item for item in self._gains if item not in top]
        found = len(self._gains) - len(missed)
        if self.threshold:
            holds = found / len(self._gains) >= self.threshold
        else:
            holds = not missed or found == self._k
        where = f"the first {self._k} lack" if self._k else "it lacks"
        return Finding(holds, value, f"{where} {some_names(missed)}" if missed else None)

    def scores(self, name: str, finding: Finding) -> list[Score]:
        ranked = [] if finding.holds is None else finding.actual[: self._k]
        # An id counts once, however often it comes.
        unseen = dict(self._gains)
        gains = [unseen.pop(_id(item), 0) for item in ranked]
        ranks = [rank for rank, gain in enumerate(gains, 1) if gain]
        ideal = sorted(self._gains.values(), reverse=True)[: self._k]
        values = (
            len(ranks) / len(self._gains),
            len(ranks) / (self._k or len(ranked) or 1),
            1 / ranks[0] if ranks else 0.0,
            _discounted(gains) / _discounted(ideal),
        )
        before = "" if name == self.score_name else f"{name}."
        after = f"@{self._k}" if self._k else ""
        return super().scores(name, finding) + [
            Score(name=before + measure + after, value=value)
            for measure, value in zip(MEASURES, values, strict=True)
        ]
