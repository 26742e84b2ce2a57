"""Holds a value to a JSON Schema."""

from evalbot.checks.finding import Finding, cannot_judge
from evalbot.checks.observed import ReplyOutput
from evalbot.checks.shapes import composed, mismatch, shape_of
from evalbot.errors import CannotEvaluate
from evalbot.matching.formats import FORMATS
from evalbot.matching.schema_fit import misfit
from evalbot.values import Json, JsonObject, dig

# JSON Schema passes a value of any other type than the one that a keyword is about.
_KEYWORDS = {
    "string": ("format", "pattern", "minLength", "maxLength"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    "array": ("items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems"),
    "object": (
        *("properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
        *("minProperties", "maxProperties", "dependentRequired", "dependentSchemas"),
    ),
}
_ANNOTATIONS = {"$comment", "$defs", "$id", "$schema", "definitions", "description", "title"}


def enforceable(schema: JsonObject) -> JsonObject:
    """The schema, if all of it can be enforced.

    Raises a ValueError for what JSON Schema would pass unchecked.
    """
    from referencing.jsonschema import DRAFT202012

    if schema.keys() <= _ANNOTATIONS:
        raise ValueError("it asks for nothing, so it could never fail")
    pending = [schema]
    while pending:
        part = pending.pop()
        if (name := part.get("format", "date")) not in FORMATS:
            known = ", ".join(FORMATS)
            raise ValueError(
                f"the format `{name}` is not checked; write a `pattern`, or use {known}"
            )
        if "dependencies" in part:
            raise ValueError("`dependencies` is not checked; write `dependentRequired`")
        pending += (inner for inner in DRAFT202012.subresources_of(part) if isinstance(inner, dict))
    return schema


def fits(value: Json, schema: JsonObject) -> Finding:
    try:
        shapes = _shapes_meant(schema, schema, {})
    except RecursionError:
        raise CannotEvaluate("the schema's `$ref`s are nested too deeply") from None
    if isinstance(value, ReplyOutput):
        is_about_text = "string" in shapes and shape_of(value.data) not in shapes
        value = value.text if value.data is None or is_about_text else value.data
    fault = misfit(composed(value), composed(schema))
    if fault is None and shapes and shape_of(value) not in shapes:
        return cannot_judge(value, mismatch(value, shapes))
    return Finding(fault is None, value, fault)


def _shapes_meant(schema: Json, root: JsonObject, followed: dict[str, set[str]]) -> set[str]:
    """Those that the schema says something about. None of them, where that is not plain."""
    if not isinstance(schema, dict):
        return set()
    if "type" in schema:
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return {"number" if name == "integer" else name for name in types}
    if "enum" in schema or "const" in schema:
        return set(map(shape_of, schema.get("enum", [schema.get("const")])))
    shapes = {shape for shape, keywords in _KEYWORDS.items() if schema.keys() & keywords}
    if (ref := schema.get("$ref", "")).startswith("#/"):
        # Each is followed once, since they can form a loop, or double at every level.
        if ref not in followed:
            followed[ref] = set()
            followed[ref] = _shapes_meant(dig(root, *ref.split("/")[1:]), root, followed)
        shapes |= followed[ref]
    for part in schema.get("allOf", ()):
        shapes |= _shapes_meant(part, root, followed)
    options = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    meant = [_shapes_meant(option, root, followed) for option in options]
    return shapes.union(*meant) if all(meant) else set()
