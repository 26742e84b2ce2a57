"""The kinds that compare a value of the output with one that the check gives."""

import functools
import json
import math
import re
from abc import abstractmethod
from contextlib import suppress
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field

from evalbot.checks.containment import contains
from evalbot.checks.finding import Finding, cannot_judge
from evalbot.checks.kind import Graders, Key, Kind, OnOutput, Text, text_of, tidy
from evalbot.checks.observed import Observed, ReplyOutput
from evalbot.checks.paths import selects_items
from evalbot.checks.schemas import enforceable, fits
from evalbot.checks.shapes import (
    as_plain_text,
    as_typed,
    composed,
    mismatch,
    shape_of,
    texts_in,
)
from evalbot.json_text import parse_json
from evalbot.matching.expressions import compiled, in_any_typography
from evalbot.matching.schema_fit import is_found, valid_schema
from evalbot.values import Json, JsonObject, SpeltNumber, is_number, same, to_json, to_text
from evalbot.wording import shorten

# What lets a pattern that needs no character fail all the same: anchors, lookarounds and verbs.
_ASSERTION = re.compile(r"[$^]|\\[AbBGmMzZ]|\(\?<?[=!]|\(\?\(|\(\*")

Values = Annotated[list[Json], Field(min_length=1)]
EXACT = Key(
    bool,
    "With `equals`, `matches`, `contains` and its like: the text counts character by character, "
    "with its case, quotes and white space.",
)


class ValueCheck(OnOutput):
    async def grade(self, value: Json, seen: Observed, graders: Graders) -> Finding:
        finding = self.compare(value)
        # Null may be what is asked for, but that it differs from a value shows nothing.
        return self._on_null() if value is None and not finding.holds else finding

    @abstractmethod
    def compare(self, value: Json) -> Finding: ...


class Equals(ValueCheck):
    key = "equals"
    takes = Key(Json, "The value is exactly this.")
    options: ClassVar = {"exact": EXACT}
    words = ""

    @property
    def expected(self) -> Json:
        return self.value

    def _readings(self) -> list[Json]:
        return [self.value]

    def compare(self, value: Json) -> Finding:
        if not self.given.get("exact"):
            return _is_one_of(value, self._readings(), self.negated)
        text = as_plain_text(text_of(value))
        if isinstance(self.value, str):
            return Finding(text == self.value, text)
        try:
            data = parse_json(text)
        except ValueError:
            return cannot_judge(text, "it is not JSON")
        return Finding(same(data, self.value), data)


class EqualsCell(Equals):
    """`equals` a CSV cell: `42` there may be the number or the text."""

    def __init__(self, given: JsonObject, cell: str) -> None:
        super().__init__(given)
        self._cell = cell

    def _readings(self) -> list[Json]:
        is_word = self._cell.lower() in ("true", "false")
        try:
            return [
                self.value,
                self._cell,
                json.loads(self._cell.lower() if is_word else self._cell),
            ]
        except (ValueError, RecursionError):
            return [self.value]


class OneOf(ValueCheck):
    key = "one_of"
    takes = Key(Values, "The value is one of these.")

    def _is_as_strict(self, other: Self) -> bool:
        return _has_all(other.value, self.value)

    def compare(self, value: Json) -> Finding:
        return _is_one_of(value, self.value, self.negated)


def _is_one_of(value: Json, options: list[Json], negated: bool) -> Finding:
    if isinstance(value, str) and value in options:
        return Finding(True, value)
    shapes = set(map(shape_of, options))
    readings = [value]
    if isinstance(value, ReplyOutput):
        readings = [value.text, value.text.strip()]
        if value.data is not None or value.text.strip() == "null":
            is_wanted = shape_of(value.data) in shapes or "string" not in shapes
            readings.insert(0 if is_wanted else 2, value.data)
    elif shapes == {"null"}:
        return Finding(value is None, value)
    for reading in readings:
        if any(same(composed(reading), option) for option in composed(options)):
            return Finding(True, reading)
    if negated and not _roughly(readings).isdisjoint(_roughly(options)):
        cause = "it differs only in a final line break, or in the kind of quote, space or hyphen"
        return cannot_judge(readings[0], cause)
    if shapes.isdisjoint(map(shape_of, readings)):
        return cannot_judge(readings[0], mismatch(readings[0], shapes))
    return Finding(False, readings[0])


def _roughly(values: list[Json]) -> set[str]:
    texts = (value for value in composed(values) if isinstance(value, str) and value.strip())
    return {as_typed(text).removesuffix("\n") for text in texts}


class _Seeks(ValueCheck):
    options: ClassVar = {
        "exact": EXACT,
        "ignore_case": Key(bool, "With `exact`, on `contains` and its like: case does not count."),
    }

    def __init__(self, given: JsonObject) -> None:
        super().__init__(given)
        if "ignore_case" in given and not given.get("exact"):
            raise ValueError("`ignore_case` goes with `exact: true`; without that, case is ignored")

    def _seek(self, value: Json, part: Json) -> Finding:
        if not self.given.get("exact"):
            return contains(value, part)
        text, sought = as_plain_text(text_of(value)), as_plain_text(part)
        if self.given.get("ignore_case"):
            return Finding(sought.lower() in text.lower(), text)
        return Finding(sought in text, text)


class Contains(_Seeks):
    key = "contains"
    takes = Key(
        Json,
        "A text contains this (ignoring case), a list has it as an item, "
        "or a mapping has these keys and values.",
    )

    def __init__(self, given: JsonObject) -> None:
        super().__init__(given)
        if self.value in ("", {}):
            raise ValueError("`contains` is empty, so it could never fail")

    @property
    def expected(self) -> Json:
        """A text is searched for `1.10` as it is spelt, which JSON would show as `1.1`."""
        return self.value.spelling if isinstance(self.value, SpeltNumber) else super().expected

    def _is_as_strict(self, other: Self) -> bool:
        if isinstance(self.value, str) and isinstance(other.value, str):
            return bool(self._seek(self.value, other.value).holds)
        return same(self.value, other.value)

    def compare(self, value: Json) -> Finding:
        return self._seek(value, self.value)


class _ContainsParts(_Seeks):
    def __init__(self, given: JsonObject) -> None:
        super().__init__(given)
        if any(part in ("", {}) for part in self.value):
            raise ValueError(f"`{self.key}` has an empty part, which everything contains")


class ContainsAny(_ContainsParts):
    key = "contains_any"
    takes = Key(Values, "As `contains`, for at least one of these.")

    def _is_as_strict(self, other: Self) -> bool:
        return _has_all(other.value, self.value)

    def compare(self, value: Json) -> Finding:
        findings = [self._seek(value, part) for part in self.value]
        found = [finding for finding in findings if finding.holds]
        unclear = [finding for finding in findings if finding.holds is None]
        return (found or unclear or findings)[0]


class ContainsAll(_ContainsParts):
    key = "contains_all"
    takes = Key(Values, "As `contains`, for each of these.")

    def _is_as_strict(self, other: Self) -> bool:
        return _has_all(self.value, other.value)

    def compare(self, value: Json) -> Finding:
        parts = self.value
        findings = [self._seek(value, part) for part in parts]
        lacking = [part for part, f in zip(parts, findings, strict=True) if f.holds is False]
        if not lacking:
            return next((finding for finding in findings if finding.holds is None), findings[0])
        listed = ", ".join(shorten(to_text(part), 60) for part in lacking)
        return Finding(False, text_of(value), f"it lacks {listed}" if parts[1:] else None)


def _has_all(items: list[Json], wanted: list[Json]) -> bool:
    return all(any(same(item, one) for item in items) for one in wanted)


@functools.lru_cache(maxsize=1024)
def _valid_pattern(pattern: str) -> str:
    try:
        compiled(pattern)
    except ValueError as error:
        raise ValueError(f"not a valid regular expression: {error}") from None
    with suppress(TimeoutError):
        if not _ASSERTION.search(pattern) and compiled(pattern).search("", timeout=1):
            raise ValueError("it is found in every text, even an empty one, so it could never fail")
    return pattern


class Matches(ValueCheck):
    key = "matches"
    takes = Key(
        Annotated[Text, AfterValidator(_valid_pattern)],
        "This regular expression is found in the text. Other values are searched as JSON.",
    )
    options: ClassVar = {"exact": EXACT}

    def compare(self, value: Json) -> Finding:
        if self.given.get("exact"):
            return Finding(is_found(self.value, as_plain_text(text_of(value))), text_of(value))
        value, pattern = text_of(value), in_any_typography(composed(self.value))
        whole = composed(value)
        if value is not None and is_found(pattern, to_text(whole)):
            return Finding(True, value)
        # JSON puts quotes and escapes round a text, which `^` and `\b` then miss.
        if isinstance(value, list | dict) and any(is_found(pattern, t) for t in texts_in(whole)):
            return cannot_judge(value, "a text inside it matches, but not its JSON; add a `path`")
        return Finding(False, value)


class Present(OnOutput):
    key = "present"
    takes = Key(bool, "Whether there is a value. Null is none.")

    def _claim(self) -> str:
        return "is present" if self.value else "is absent"

    def _on_nothing(self) -> Finding:
        return Finding(not self.value)

    async def grade(self, value: Json, seen: Observed, graders: Graders) -> Finding:
        if isinstance(value, ReplyOutput):
            found = bool(value.text.strip())
        else:
            found = value is not None and not (value == [] and selects_items(self.path or "@"))
        return Finding(found == self.value, text_of(value))


class _Bounds(ValueCheck):
    def __init__(self, given: JsonObject) -> None:
        super().__init__(given)
        self._min, self._max = given.get("min", -math.inf), given.get("max", math.inf)
        if self._min > self._max:
            raise ValueError("`min` is above `max`")

    def implies(self, other: Kind) -> bool:
        return isinstance(other, _Bounds) and other._min <= self._min and self._max <= other._max

    def compare(self, value: Json) -> Finding:
        if isinstance(value, ReplyOutput):
            value = value.text if value.data is None else value.data
        if not is_number(value):
            return cannot_judge(value, mismatch(value, {"number"}))
        return Finding(self._min <= value <= self._max, value)


class Max(_Bounds):
    key = "max"
    takes = Key(float, "The number is at most this.")
    words = "at most"


class Min(_Bounds):
    key = "min"
    takes = Key(float, "The number is at least this.")
    options: ClassVar = {"max": Max.takes}
    words = "at least"

    def _claim(self) -> str:
        if "max" in self.given:
            return f"from {tidy(self._min)} to {tidy(self._max)}"
        return super()._claim()

    @property
    def expected(self) -> Json:
        return self._expected_with("max")

    @classmethod
    def worded(cls, expected: Json) -> str:
        return to_json(expected) if isinstance(expected, dict) else super().worded(expected)


class Schema(ValueCheck):
    key = "schema"
    takes = Key(
        Annotated[JsonObject, AfterValidator(valid_schema), AfterValidator(enforceable)],
        "The value fits this JSON Schema.",
    )

    def _claim(self) -> str:
        return "fits the schema"

    def compare(self, value: Json) -> Finding:
        return fits(value, self.value)
