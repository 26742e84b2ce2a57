"""The kinds that score how near a text is to another."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

from pydantic import Field

from evalbot.checks.finding import Finding, cannot_judge, scored
from evalbot.checks.kind import THRESHOLD, Graders, Key, Need, OnOutput, Text, text_of
from evalbot.checks.observed import Observed
from evalbot.checks.shapes import composed, mismatch
from evalbot.errors import CannotEvaluate
from evalbot.values import Json
from evalbot.wording import plural

LONGEST_EDITED = 100_000


class _Nearness(OnOutput):
    async def grade(self, value: Json, seen: Observed, graders: Graders) -> Finding:
        text = text_of(value)
        if not isinstance(text, str):
            return cannot_judge(text, mismatch(text, {"string"}))
        return await self.measure(text, graders)

    @abstractmethod
    async def measure(self, text: str, graders: Graders) -> Finding: ...

    def _is_as_strict(self, other: Self) -> bool:
        return self.value == other.value and self._asks_as_much(other)


class Similar(_Nearness):
    key = "similar"
    takes = Key(Text, "The text means much the same as this, by the cosine of their embeddings.")
    options: ClassVar = {"threshold": THRESHOLD}
    needs = frozenset({Need.EMBEDDINGS})
    score_name = "similarity"
    default_threshold = 0.75
    words = "similar to"

    async def measure(self, text: str, graders: Graders) -> Finding:
        if not text.strip():
            return cannot_judge(text, "it is blank")
        nearness = cosine(await graders.embed(text), await graders.embed(self.value))
        return scored(max(nearness, 0), self.threshold, text)


class EditDistance(_Nearness):
    key = "edit_distance"
    takes = Key(
        Annotated[str, Field(min_length=1, max_length=LONGEST_EDITED)],
        "Few edits of single characters turn the text into this.",
    )
    options: ClassVar = {
        "threshold": THRESHOLD,
        "max_edits": Key(
            Annotated[int, Field(ge=0)], "With `edit_distance`: the most edits that pass."
        ),
    }
    score_name = "edit_similarity"
    default_threshold = 0.8
    words = "near to"

    def __init__(self, given: dict[str, Json]) -> None:
        super().__init__(given)
        self._most: int | None = given.get("max_edits")
        if self._most is not None and "threshold" in given:
            raise ValueError("has both `threshold` and `max_edits`; keep one")

    def _is_as_strict(self, other: Self) -> bool:
        if self._most is None or other._most is None:
            return self._most == other._most and super()._is_as_strict(other)
        return self.value == other.value and self._most <= other._most

    def credit(self, finding: Finding) -> float:
        return super().credit(finding) if self._most is None else finding.passes(self.negated)

    async def measure(self, text: str, graders: Graders) -> Finding:
        if len(text) > LONGEST_EDITED:
            raise CannotEvaluate(f"`edit_distance` reads at most {LONGEST_EDITED:,} characters")
        ours, theirs = composed(text), composed(self.value)
        edits, longest = levenshtein(ours, theirs), max(len(ours), len(theirs))
        score, said = (longest - edits) / longest, f"{plural(edits, 'edit')} away"
        if self._most is None:
            return scored(score, self.threshold, text, said)
        return Finding(edits <= self._most, text, said, score)


def cosine(left: Sequence[float], right: Sequence[float]) -> float:
    if len(left) != len(right):
        raise CannotEvaluate("the embeddings of the two texts differ in length")
    product = math.fsum(a * b for a, b in zip(left, right, strict=True))
    # Rounded, so that a text reaches a threshold of 1 against itself.
    return round(product / (math.hypot(*left) * math.hypot(*right)), 12)


def levenshtein(text: str, other: str) -> int:
    """The fewest insertions, deletions and substitutions between two texts.

    This is Myers's method. A column of the usual table is held as two sets of bits: the rows in
    which it rises, and those in which it falls.
    """
    places: dict[str, int] = {}
    for place, char in enumerate(other):
        places[char] = places.get(char, 0) | 1 << place
    every = (1 << len(other)) - 1
    rises, falls = every, 0
    for char in text:
        free = places.get(char, 0) | falls
        level = (((free & rises) + rises) ^ rises) | free
        grew = (falls | ~(level | rises)) << 1 | 1
        shrank = (level & rises) << 1
        rises, falls = (shrank | ~(level | grew)) & every, level & grew & every
    return len(text) + rises.bit_count() - falls.bit_count()
