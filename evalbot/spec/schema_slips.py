"""Mistyped keywords in a JSON Schema. A validator ignores them, and then accepts anything."""

import difflib
from collections.abc import Iterator

from evalbot.values import Json, JsonObject, KeyPath, children, dig, walk
from evalbot.wording import shorten

# The sections of a file whose members may have a schema, and its key there.
_HOMES = {"steps": "schema", "expect": "schema", "scorers": "schema", "tools": "parameters"}
# Beside those that validate: annotations, and what older drafts, OpenAPI and Gemini have.
_OTHER_KEYWORDS = (
    *("$anchor", "$comment", "$defs", "$dynamicAnchor", "$id", "$schema", "$vocabulary", "then"),
    *("else", "minContains", "maxContains", "contentEncoding", "contentMediaType", "contentSchema"),
    *("default", "deprecated", "description", "examples", "readOnly", "title", "writeOnly"),
    *("additionalItems", "definitions", "dependencies", "id", "discriminator", "example"),
    *("nullable", "propertyOrdering"),
)
_SHORT_FOR = {"min": "minimum", "max": "maximum", "regex": "pattern"}


def in_file(data: JsonObject) -> Iterator[tuple[KeyPath, str]]:
    """Each place and message, for the valid content of settings, a workflow, an eval or a case."""
    for section in filter(data.__contains__, _HOMES):
        key = _HOMES[section]
        for name, member in children(data[section]):
            if isinstance(member, dict) and isinstance(schema := member.get(key), dict):
                places = {id(inner): place for place, inner in walk(schema)}
                for inner, keyword, message in _in_schema(schema):
                    yield (section, name, key, *places[id(inner)], keyword), message


def _in_schema(schema: Json) -> Iterator[tuple[Json, str, str]]:
    """Words that are like no keyword are left alone: they may be another dialect's."""
    from jsonschema import Draft202012Validator
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema, dict) or "$from" in schema:
        return
    known = {*Draft202012Validator.VALIDATORS, *_OTHER_KEYWORDS}
    by_case = {keyword.lower(): keyword for keyword in sorted(known)}
    for key, value in schema.items():
        if key in known or key.startswith("x-"):
            continue
        word = _SHORT_FOR.get(key, key.lower())
        if key == "schema":
            remedy = "write the schema itself here, without a wrapper"
        elif near := difflib.get_close_matches(word, by_case, n=1, cutoff=0.75):
            remedy = f"did you mean `{by_case[near[0]]}`?"
        elif known.isdisjoint(schema) or dig(value, "type") or dig(value, "enum"):
            remedy = "fields go under `properties`"
        else:
            continue
        yield schema, key, f"JSON Schema has no keyword `{shorten(key, 40)}`; {remedy}"
    if any(isinstance(value, dict) and "$from" in value for value in schema.values()):
        return  # Its parts are not all there yet.
    for inner in DRAFT202012.subresources_of(schema):
        yield from _in_schema(inner)
