"""Checks on the value at a path."""

import re
from collections.abc import Iterator

from jmespath.exceptions import JMESPathError

from evalbot.checks.finding import Finding, nothing_to_test
from evalbot.errors import CannotEvaluate
from evalbot.limits import TooCostly, watched
from evalbot.spec.checks import Check
from evalbot.spec.expressions import compiled, search
from evalbot.values import Json, includes, is_number, same, to_text
from evalbot.wording import shorten

PATTERN_SECONDS = 1.0

NOTHING = object()
_NULL = object()


def value_at(path: str | None, output: Json) -> Json:
    """`NOTHING` where the path finds nothing, which JMESPath alone does not tell from null."""
    if path is None:
        return output
    try:
        value = search(path, output)
        if value is None and search(path, _marking_nulls(output)) is not _NULL:
            return NOTHING
    except (JMESPathError, TypeError, ValueError, OverflowError):
        return NOTHING
    except TooCostly as cost:
        raise CannotEvaluate(f"the path {cost}") from None
    return value


def _marking_nulls(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _marking_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_marking_nulls(item) for item in value]
    return _NULL if value is None else value


def words_of(value: Json) -> Json:
    """Where text is wanted, a model step's whole output stands for its `text`."""
    is_reply = isinstance(value, dict) and "text" in value and value.keys() & {"data", "transcript"}
    return value["text"] if is_reply and isinstance(value["text"], str) else value


def test_value(check: Check, value: Json) -> Finding:
    match check.kind:
        case "equals":
            return Finding(any(same(value, reading) for reading in check.readings), value)
        case "one_of":
            return Finding(any(same(value, option) for option in check.one_of or ()), value)
        case "contains":
            return _contains(value, [check.contains], every=True)
        case "contains_all":
            return _contains(value, check.contains_all or [], every=True)
        case "contains_any":
            return _contains(value, check.contains_any or [], every=False)
        case "matches":
            return _matches(words_of(value), check.matches or "")
        case "schema":
            return _fits_schema(value, check.json_schema)
    if not is_number(value):
        return Finding(False, value, "it is not a number")
    too_low = check.min is not None and value < check.min
    return Finding(not (too_low or (check.max is not None and value > check.max)), value)


def _contains(value: Json, parts: list[Json], *, every: bool) -> Finding:
    if isinstance(value, dict) and not all(isinstance(part, dict) for part in parts):
        value = words_of(value)
        if isinstance(value, dict):
            return nothing_to_test(value, "a mapping contains keys with values; add a `path`")
    if not isinstance(value, str | list | dict):
        return Finding(False, value, "it is not a text, list or mapping")
    lacking = [part for part in parts if not _holds(value, part)]
    if not every:
        return Finding(len(lacking) < len(parts), value)
    listed = ", ".join(shorten(to_text(part), 60) for part in lacking)
    return Finding(not lacking, value, f"it lacks {listed}" if lacking and parts[1:] else None)


def _holds(value: Json, part: Json) -> bool:
    if isinstance(value, str):
        return to_text(part).casefold() in value.casefold()
    if isinstance(value, list):
        return any(same(item, part) for item in value)
    return includes(value, part)


def _matches(value: Json, pattern: str) -> Finding:
    return Finding(value is not None and _is_found(pattern, to_text(value)), value)


def _is_found(pattern: str, text: str) -> bool:
    try:
        return bool(compiled(pattern).search(text, timeout=PATTERN_SECONDS))
    except TimeoutError:
        raise CannotEvaluate(f"the pattern took more than {PATTERN_SECONDS:g} s") from None


def _fits_schema(value: Json, schema: Json) -> Finding:
    from jsonschema import Draft202012Validator, ValidationError, validators
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    def in_time(_: object, pattern: str, text: Json, __: object) -> Iterator[ValidationError]:
        if isinstance(text, str) and not _is_found(pattern, text):
            yield ValidationError(f"{text!r} does not match {pattern!r}")

    bounded = validators.extend(Draft202012Validator, {"pattern": in_time})  # type: ignore[no-untyped-call]
    # An empty registry, or a remote `$ref` would be fetched.
    validator = bounded(
        schema, registry=Registry(), format_checker=Draft202012Validator.FORMAT_CHECKER
    )
    try:
        error = watched(best_match, validator.iter_errors(value))
    except TooCostly as cost:
        raise CannotEvaluate(f"the schema {cost}") from None
    except re.error as cause:
        raise CannotEvaluate(f"a pattern in `patternProperties` cannot be used: {cause}") from None
    except (Unresolvable, RecursionError) as cause:
        raise CannotEvaluate(f"the schema's `$ref` leads nowhere: {cause}") from None
    message = error and f"at {error.json_path}: {shorten(error.message, 300)}"
    return Finding(error is None, value, message)
