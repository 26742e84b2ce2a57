"""A user's JSON Schema, in the terms of each provider's structured output."""

from evalbot.values import Json, JsonObject, to_json

_DEFINITIONS = ("$defs", "definitions")
_STRICT_KEYWORDS = {
    *("type", "enum", "anyOf", "title", "description", "$defs"),
    *("properties", "required", "additionalProperties"),
    *("items", "minItems", "maxItems", "minimum", "maximum"),
}
_ANTHROPIC_FORMATS = (
    *("date-time", "time", "date", "duration"),
    *("email", "hostname", "uri", "ipv4", "ipv6", "uuid"),
)


class _Inexpressible(Exception):
    pass


def in_words(system: str | None, schema: JsonObject) -> str:
    """The system prompt for a schema that the provider's structured output cannot take."""
    instruction = f"Reply with JSON alone. It must fit this JSON Schema: {to_json(schema)}"
    return f"{system}\n\n{instruction}" if system else instruction


def for_openai(schema: JsonObject) -> JsonObject | None:
    """The schema as OpenAI's output format.

    It is strict only if the schema already is: to make it so would make optional keys required.
    """
    if "properties" not in schema or schema.get("type", "object") != "object":
        return None
    schema = {"type": "object"} | schema
    return {"name": "output", "schema": schema, "strict": _is_strict(schema)}


def _is_strict(schema: Json) -> bool:
    if not isinstance(schema, dict):
        return False
    if schema.keys() == {"$ref"}:
        return True
    if not schema.keys() <= _STRICT_KEYWORDS or not schema.keys() & {"type", "anyOf"}:
        return False
    properties = schema.get("properties", {})
    parts = [*properties.values(), *schema.get("anyOf", ()), *schema.get("$defs", {}).values()]
    if "array" in _types(schema):
        parts.append(schema.get("items"))
    if "object" in _types(schema) and (
        schema.get("additionalProperties") is not False
        or schema.get("required") is None
        or set(schema["required"]) != properties.keys()
    ):
        return False
    return all(map(_is_strict, parts))


def for_anthropic(schema: JsonObject) -> JsonObject | None:
    """Closes every object, and moves the keywords that Anthropic refuses into descriptions."""
    try:
        return _closed(schema)
    except _Inexpressible:
        return None


def _closed(schema: Json) -> JsonObject:
    if not isinstance(schema, dict):
        raise _Inexpressible
    rest = {key: value for key, value in schema.items() if key not in ("$schema", "$id")}
    closed: JsonObject = {
        key: {name: _closed(part) for name, part in rest.pop(key).items()}
        for key in _DEFINITIONS
        if key in rest
    }
    if "$ref" in rest:
        return closed | {"$ref": rest["$ref"]}
    closed |= _take_shape(rest)
    closed |= {key: rest.pop(key) for key in ("title", "description") if key in rest}
    if rest:
        closed["description"] = f"{closed.get('description', '')}\n\n{to_json(rest)}".lstrip()
    return closed


def _take_shape(rest: JsonObject) -> JsonObject:
    """Removes from `rest` what says which values are allowed, as far as Anthropic enforces it."""
    for key in ("enum", "const"):
        if key in rest:
            values = rest[key] if key == "enum" else [rest[key]]
            if any(isinstance(value, dict | list) for value in values):
                raise _Inexpressible
            rest.pop("type", None)
            return {key: rest.pop(key)}
    if "properties" not in rest:
        for key in ("anyOf", "oneOf"):
            if key in rest:
                rest.pop("type", None)
                return {"anyOf": [_closed(part) for part in rest.pop(key)]}
    if "allOf" in rest or not (types := _types(rest)):
        raise _Inexpressible
    shape: JsonObject = {"type": rest.pop("type", types[0])}
    if "object" in types:
        properties, required = rest.pop("properties", {}), rest.pop("required", [])
        others = rest.pop("additionalProperties", None)
        # Closed, an object with keys of the model's choosing could only ever be empty.
        free_keys = others or "patternProperties" in rest or (others is None and not properties)
        if free_keys or not set(required) <= properties.keys():
            raise _Inexpressible
        shape["properties"] = {name: _closed(part) for name, part in properties.items()}
        shape["additionalProperties"] = False
        if required:
            shape["required"] = required
    if "array" in types:
        shape["items"] = _closed(rest.pop("items", None))
        if rest.get("minItems") in (0, 1):
            shape["minItems"] = rest.pop("minItems")
    if "string" in types and rest.get("format") in _ANTHROPIC_FORMATS:
        shape["format"] = rest.pop("format")
    return shape


def _types(schema: JsonObject) -> list[str]:
    types = schema.get("type", ["object"] if "properties" in schema else [])
    return types if isinstance(types, list) else [types]
