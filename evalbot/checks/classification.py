"""The kind that compares a predicted class with the right one."""

from typing import Annotated

from pydantic import AfterValidator

from evalbot.checks.finding import Finding, cannot_judge
from evalbot.checks.kind import Key, text_of
from evalbot.checks.shapes import as_typed, composed, mismatch
from evalbot.checks.values import ValueCheck
from evalbot.privacy.masker import masked
from evalbot.results import Classes, Score
from evalbot.values import Json, to_text
from evalbot.wording import shorten

LONGEST_CLASS = 100


def class_of(value: Json) -> str:
    """A class's name, without the case, quotes and full stop that a model may give it."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = " ".join(as_typed(composed(to_text(value))).casefold().split())
    bare = text.rstrip(".").strip("\"'`")
    # The asterisk of a grade such as A* is no emphasis.
    if bare.startswith("*"):
        bare = bare.strip("\"'`*")
    return bare.rstrip(".") or text


def _valid_class(value: Json) -> Json:
    if isinstance(value, list | dict) or not 0 < len(class_of(value)) <= LONGEST_CLASS:
        raise ValueError(
            f"must be one class: a number, true, false, or 1 to {LONGEST_CLASS} characters"
        )
    return value


class ClassifiedAs(ValueCheck):
    key = "classified_as"
    takes = Key(
        Annotated[Json, AfterValidator(_valid_class)],
        "The value is this class. Over a dataset, it gives accuracy, precision, recall and F1.",
    )
    score_name = "accuracy"
    words = ""

    def __init__(self, given: dict[str, Json]) -> None:
        super().__init__(given)
        if self.negated:
            raise ValueError("`not` does not go with `classified_as`; use `equals`")

    def compare(self, value: Json) -> Finding:
        value = text_of(value)
        if value is None or isinstance(value, list | dict):
            return cannot_judge(value, mismatch(value, {"string"}))
        return Finding(class_of(value) == class_of(self.value), value)

    def scores(self, name: str, finding: Finding) -> list[Score]:
        said = None
        if finding.holds is not None:
            # In lower case, a secret would no longer be recognised.
            actual = finding.actual if finding.holds else masked(finding.actual)
            said = shorten(class_of(actual), LONGEST_CLASS)
        classes = Classes(expected=class_of(self.value), actual=said or None)
        return [Score(name=name, value=bool(finding.holds), classes=classes)]
