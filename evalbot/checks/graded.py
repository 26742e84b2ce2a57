"""The kinds that a model grades."""

from typing import ClassVar, Self

from msgspec.structs import replace

from evalbot.checks.finding import Finding, scored
from evalbot.checks.kind import THRESHOLD, Graders, Key, Mentions, Need, OnOutput, Text, text_of
from evalbot.checks.observed import Observed
from evalbot.values import Json


class Judge(OnOutput):
    key = "judge"
    takes = Key(Text, "A model says that the value meets this rubric, which is a template.")
    options: ClassVar = {
        "threshold": THRESHOLD,
        "needs_pass": Key(bool, "With a judge's `threshold`: its verdict has to be a pass too."),
    }
    needs = frozenset({Need.MODEL})
    refers_to = "template"
    is_unquoted = True
    words: ClassVar[str | None] = "meets"

    @property
    def mentions(self) -> Mentions:
        return replace(super().mentions, every_call=True)

    def _is_as_strict(self, other: Self) -> bool:
        return self.value == other.value and self._asks_as_much(other)

    async def grade(self, value: Json, seen: Observed, graders: Graders) -> Finding:
        if value is None:
            return self._on_null()
        if not (self.threshold and self.given.get("needs_pass")):
            return await self._ask(text_of(value), self.threshold, graders)
        found = await self._ask(text_of(value), None, graders)
        if found.score is None:
            return found
        scored_too = scored(found.score, self.threshold, found.actual, found.message)
        return replace(scored_too, holds=found.holds and scored_too.holds)

    async def _ask(self, value: Json, threshold: float | None, graders: Graders) -> Finding:
        return await graders.ask_judge(self, self.value, value, threshold)


class _ReadyRubric(Judge):
    """A judge with evalbot's own rubric. The check's value is shown beside the output."""

    shown_as: ClassVar[str]
    rubric: ClassVar[str]
    words = None

    async def _ask(self, value: Json, threshold: float | None, graders: Graders) -> Finding:
        material = {self.shown_as: self.value}
        return await graders.ask_judge(self, self.rubric, value, threshold, material)


class FaithfulTo(_ReadyRubric):
    key = "faithful_to"
    takes = Key(Text, "A model finds each claim of the value in this context, which is a template.")
    score_name = "faithfulness"
    shown_as = "context"
    rubric = (
        "Each claim of fact in the output is stated in the context, or follows from it. A claim "
        "that rests on anything else is unsupported, even if it is true. Leaving things out, or "
        "saying that the context has no answer, is no fault. Pass only if no claim is unsupported. "
        "The score is the share of claims that are supported, or 1 if there are none."
    )


class RelevantTo(_ReadyRubric):
    key = "relevant_to"
    takes = Key(Text, "A model says that the value answers this question, which is a template.")
    score_name = "relevance"
    shown_as = "question"
    rubric = (
        "The output answers what the question asks, and keeps to that. Whether the answer is true "
        "does not matter. Fail an output that evades the question, answers another, or is mostly "
        "about something else. Score 1 if it answers all of the question, 0 if it answers none, "
        "and in between by how much it answers."
    )


class AgreesWith(_ReadyRubric):
    key = "agrees_with"
    takes = Key(Text, "A model says that the value agrees with this answer, which is a template.")
    score_name = "agreement"
    shown_as = "reference"
    rubric = (
        "The output agrees with the reference on the facts; take the reference to be right. Other "
        "wording, and more or less detail, are no fault. Fail an output that contradicts the "
        "reference, or gives none of its facts. Score 0 if it fails, else the share of the "
        "reference's facts that it gives."
    )
