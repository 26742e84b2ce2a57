"""The kinds that compare a value of the output with one that the check gives."""

from abc import abstractmethod

from evalbot.checks.containment import contains
from evalbot.checks.finding import Finding, cannot_judge
from evalbot.checks.kind import Graders, OnOutput, is_null, text_of
from evalbot.checks.observed import Observed, Reply
from evalbot.checks.paths import selects_items
from evalbot.checks.schemas import fits
from evalbot.checks.shapes import composed, mismatch, shape_of, texts_in
from evalbot.spec.checks import Check
from evalbot.spec.schema_fit import is_found
from evalbot.values import Json, is_number, same, to_text
from evalbot.wording import shorten


class Comparison(OnOutput):
    async def grade(self, check: Check, value: Json, seen: Observed, graders: Graders) -> Finding:
        finding = self.compare(check, value)
        # Null may be what is asked for, but that it differs from a value shows nothing.
        return is_null(check) if value is None and not finding.holds else finding

    @abstractmethod
    def compare(self, check: Check, value: Json) -> Finding: ...


class Equals(Comparison):
    key = "equals"

    def compare(self, check: Check, value: Json) -> Finding:
        return _is_one_of(value, check.readings)


class OneOf(Comparison):
    key = "one_of"

    def compare(self, check: Check, value: Json) -> Finding:
        return _is_one_of(value, check.given[self.key])


def _is_one_of(value: Json, options: list[Json]) -> Finding:
    shapes = set(map(shape_of, options))
    readings = [value]
    if isinstance(value, Reply):
        readings = [value.text, value.text.strip()]
        if value.data is not None or value.text.strip() == "null":
            is_wanted = shape_of(value.data) in shapes or "string" not in shapes
            readings.insert(0 if is_wanted else 2, value.data)
    elif shapes == {"null"}:
        return Finding(value is None, value)
    for reading in readings:
        if any(same(composed(reading), option) for option in composed(options)):
            return Finding(True, reading)
    if shapes.isdisjoint(map(shape_of, readings)):
        return cannot_judge(readings[0], mismatch(readings[0], shapes))
    return Finding(False, readings[0])


class Contains(Comparison):
    key = "contains"

    def compare(self, check: Check, value: Json) -> Finding:
        return contains(value, check.given[self.key])


class ContainsAny(Comparison):
    key = "contains_any"

    def compare(self, check: Check, value: Json) -> Finding:
        findings = [contains(value, part) for part in check.given[self.key]]
        found = [finding for finding in findings if finding.holds]
        unclear = [finding for finding in findings if finding.holds is None]
        return (found or unclear or findings)[0]


class ContainsAll(Comparison):
    key = "contains_all"

    def compare(self, check: Check, value: Json) -> Finding:
        parts = check.given[self.key]
        findings = [contains(value, part) for part in parts]
        lacking = [part for part, f in zip(parts, findings, strict=True) if f.holds is False]
        if not lacking:
            return next((finding for finding in findings if finding.holds is None), findings[0])
        listed = ", ".join(shorten(to_text(part), 60) for part in lacking)
        return Finding(False, text_of(value), f"it lacks {listed}" if parts[1:] else None)


class Matches(Comparison):
    key = "matches"

    def compare(self, check: Check, value: Json) -> Finding:
        value, pattern = text_of(value), composed(check.given[self.key])
        whole = composed(value)
        if value is not None and is_found(pattern, to_text(whole)):
            return Finding(True, value)
        # JSON puts quotes and escapes round a text, which `^` and `\b` then miss.
        if isinstance(value, list | dict) and any(is_found(pattern, t) for t in texts_in(whole)):
            return cannot_judge(value, "a text inside it matches, but not its JSON; add a `path`")
        return Finding(False, value)


class Present(OnOutput):
    key = "present"

    def on_nothing(self, check: Check) -> Finding:
        return Finding(not check.given[self.key])

    async def grade(self, check: Check, value: Json, seen: Observed, graders: Graders) -> Finding:
        if isinstance(value, Reply):
            found = bool(value.text.strip())
        else:
            found = value is not None and not (value == [] and selects_items(check.path or "@"))
        return Finding(found == check.given[self.key], text_of(value))


class Min(Comparison):
    key = "min"

    def compare(self, check: Check, value: Json) -> Finding:
        if isinstance(value, Reply):
            value = value.text if value.data is None else value.data
        if not is_number(value):
            return cannot_judge(value, mismatch(value, {"number"}))
        return Finding(
            check.given.get("min", value) <= value <= check.given.get("max", value), value
        )


class Max(Min):
    key = "max"


class Schema(Comparison):
    key = "schema"

    def compare(self, check: Check, value: Json) -> Finding:
        return fits(value, check.given[self.key])
