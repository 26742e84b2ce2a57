"""Holds a value to a user's JSON Schema or pattern, in bounded time."""

import re
from collections.abc import Iterator

from evalbot.errors import CannotEvaluate
from evalbot.limits import TooCostly, watched
from evalbot.matching.expressions import compiled
from evalbot.matching.formats import format_checker
from evalbot.values import Json, JsonObject
from evalbot.wording import shorten

PATTERN_SECONDS = 1.0


def is_found(pattern: str, text: str) -> bool:
    try:
        return bool(compiled(pattern).search(text, timeout=PATTERN_SECONDS))
    except TimeoutError:
        raise CannotEvaluate(f"the pattern took more than {PATTERN_SECONDS:g} s") from None


def valid_schema(schema: JsonObject) -> JsonObject:
    """The schema, if it is valid. Raises a ValueError that says why not."""
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError

    formats = FormatChecker(())
    formats.checks("regex", ValueError)(lambda v: not isinstance(v, str) or bool(compiled(v)))
    try:
        Draft202012Validator.check_schema(schema, format_checker=formats)
    except RecursionError:
        raise ValueError("the schema is nested too deeply") from None
    except SchemaError as error:
        place = ".".join(map(str, error.path))
        cause = shorten(error.message, 300) + (f": {error.cause}" if error.cause else "")
        raise ValueError(f"not a valid JSON Schema at `{place}`: {cause}") from None
    return schema


def misfit(value: Json, schema: Json) -> str | None:
    """Where and how the value breaks the schema, or None if it fits."""
    from jsonschema import Draft202012Validator, ValidationError, validators
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    def in_time(_: object, pattern: str, text: Json, __: object) -> Iterator[ValidationError]:
        if isinstance(text, str) and not is_found(pattern, text):
            yield ValidationError(f"{text!r} does not match {pattern!r}")

    bounded = validators.extend(Draft202012Validator, {"pattern": in_time})  # type: ignore[no-untyped-call]
    # An empty registry, or a remote `$ref` would be fetched.
    validator = bounded(schema, registry=Registry(), format_checker=format_checker())
    try:
        error = watched(best_match, validator.iter_errors(value))
    except TooCostly as cost:
        raise CannotEvaluate(f"the schema {cost}") from None
    except re.error as cause:
        raise CannotEvaluate(f"a pattern in `patternProperties` cannot be used: {cause}") from None
    except (Unresolvable, RecursionError) as cause:
        raise CannotEvaluate(f"the schema's `$ref` leads nowhere: {cause}") from None
    return f"at {error.json_path}: {shorten(error.message, 300)}" if error else None
