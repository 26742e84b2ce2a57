"""Validates a document against its model, in words that name the line and the remedy."""

import functools
from collections.abc import Iterator
from typing import Protocol, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evalbot.documents.document import Document, Place, Reading
from evalbot.errors import InvalidFiles, Problem
from evalbot.limits import TOO_DEEP, is_too_deep
from evalbot.spec import check_slips, schema_slips
from evalbot.spec.base import Spec
from evalbot.values import Json, JsonObject
from evalbot.wording import suggestion

S = TypeVar("S", bound=Spec)

_WANTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "model_attributes_type": "a mapping",
}
_FOUND = {str: "text", list: "a list", dict: "a mapping", type(None): "empty"}


class Located(Protocol):
    """Where data was written."""

    def problem(self, place: Place, message: str, line_within: int = 0) -> Problem: ...

    def line(self, place: Place) -> int: ...


def validate(document: Document, model: type[S]) -> S:
    spec, slips = validate_despite_slips(document, model)
    if slips:
        raise InvalidFiles(slips)
    return spec


def validate_despite_slips(document: Document, model: type[S]) -> tuple[S, list[Problem]]:
    reading = check_slips.read_with_checks(document)
    if document.path.endswith(".json"):
        require_shallow(reading.content, document)
    return validate_reading(reading, model, document)


def require_shallow(data: Json, source: Located) -> None:
    """Refuses JSON data that is nested too deeply. YAML is held to the limit as it is read."""
    if is_too_deep(data):
        pairs = data.items() if isinstance(data, dict) else ()
        place = [key for key, value in pairs if is_too_deep([value])][:1]
        raise InvalidFiles([source.problem(place, TOO_DEEP)])


def validate_reading(reading: Reading, model: type[S], source: Located) -> tuple[S, list[Problem]]:
    """The content as a model, and all its slips. Those are raised only beside other problems."""
    data, problems, slips = reading
    if data is None or isinstance(data, dict):
        # A section whose entries are all commented out is as good as absent.
        keys = model.model_fields
        data = {k: v for k, v in (data or {}).items() if v is not None or k not in keys}
    try:
        spec = model.model_validate(data)
    except ValidationError as error:
        # On the line of a slip, that is the cause.
        explained = {slip.line for slip in slips}
        found = explain(error.errors(), model, source)
        raise InvalidFiles(
            problems + slips + [problem for problem in found if problem.line not in explained]
        ) from None
    if problems:
        raise InvalidFiles(problems + slips)
    in_checks = [*schema_slips.in_file(data), *check_slips.in_file(data)]
    return spec, slips + [source.problem(*slip) for slip in in_checks]


def explain(
    errors: list[ErrorDetails], model: type[Spec], source: Located, at: Place = ()
) -> list[Problem]:
    """Puts pydantic's errors into words. `at` is where the validated value stands in its source."""
    schema, problems = _schema_of(model), []
    misspelt: set[Place] = set()
    for error in sorted(errors, key=lambda error: error["type"] == "missing"):
        place = (*at, *_without_tags(error["loc"], schema))
        if error["type"] == "extra_forbidden":
            holders = _schemas_at(schema, error["loc"][:-1], schema)
            known = sorted({name for holder in holders for name in holder.get("properties", ())})
            key = str(place[-1])
            hint = suggestion(key, known)
            misspelt.update((*place[:-1], name) for name in known if f"`{name}`" in hint)
            named = source.problem(place[:-1], f"unknown key `{key}`{hint or _choices(known)}")
            problems.append(Problem(named.file, source.line(place), named.message))
        elif place not in misspelt:
            problems.append(source.problem(place, _message(error)))
    return problems


@functools.cache
def _schema_of(model: type[Spec]) -> JsonObject:
    return model.model_json_schema()


def _choices(known: list[str]) -> str:
    return f"; the keys here are {', '.join(known)}"


def _message(error: ErrorDetails) -> str:
    """Never repeats a value that may be a secret."""
    kind, found, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "missing":
        return f"`{error['loc'][-1]}` is required"
    if kind in _WANTED:
        what = _FOUND.get(type(found), "true or false" if isinstance(found, bool) else "a number")
        quotes = kind == "string_type" and isinstance(found, int | float)
        advice = "; put it in quotes" if quotes else ""
        return f"must be {_WANTED[kind]}, but is {what}{advice}"
    if kind in ("too_short", "string_too_short"):
        return "must not be empty"
    if kind == "union_tag_not_found":
        return f"`kind` is required{_meant_kind(found)}"
    if kind in ("literal_error", "union_tag_invalid"):
        listed = str(context.get("expected") or context["expected_tags"]).replace(" or ", ", ")
        choices = listed.replace("'", "").split(", ")
        given = str(context.get("tag", found))
        hint = ", without quotes" if given in choices else suggestion(given, choices)
        subject = "`kind` " if "tag" in context else ""
        return f"{subject}must be one of {', '.join(choices)}{hint}"
    return error["msg"].removeprefix("Value error, ").replace("Input should", "must")


def _meant_kind(step: Json) -> str:
    near = [key for key in step if key == "type" or suggestion(key, ["kind"])]
    return f"; is `{near[0]}` meant to be `kind`?" if near else ""


def _without_tags(place: Place, schema: JsonObject) -> Place:
    """pydantic puts a step's kind into the place, where it could be taken for a key."""
    keys = []
    for index, part in enumerate(place):
        if not any("oneOf" in holder for holder in _schemas_at(schema, place[:index], schema)):
            keys.append(part)
    return tuple(keys)


def _schemas_at(node: Json, place: Place, root: JsonObject) -> Iterator[JsonObject]:
    """The parts of a JSON Schema that apply at the place that pydantic names."""
    if not isinstance(node, dict):
        return
    if "$ref" in node:
        yield from _schemas_at(root["$defs"][node["$ref"].rpartition("/")[2]], place, root)
    elif "discriminator" in node and place:
        chosen = node["discriminator"]["mapping"][place[0]]
        yield from _schemas_at(
            {"$ref": chosen} if isinstance(chosen, str) else chosen, place[1:], root
        )
    elif "oneOf" in node and place:
        # A slip may be what chose the wrong one, so the keys of all are offered.
        for option in node["oneOf"]:
            yield from _schemas_at(option, place[1:], root)
    elif "anyOf" in node:
        for option in node["anyOf"]:
            yield from _schemas_at(option, place, root)
    elif not place:
        yield node
    else:
        inner = node.get("properties", {}).get(place[0]) or node.get("additionalProperties")
        yield from _schemas_at(inner or node.get("items"), place[1:], root)
