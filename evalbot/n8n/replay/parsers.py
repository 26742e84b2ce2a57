"""The Structured Output Parser: the schema that a reply has to fit."""

from dataclasses import dataclass

from msgspec.structs import replace

from evalbot.errors import CannotEvaluate, StepFailed
from evalbot.json_text import parse_json
from evalbot.limits import watched
from evalbot.models.reply_text import json_in
from evalbot.n8n.node import Node
from evalbot.n8n.replay.requests import request_for
from evalbot.n8n.spare_models import Menders
from evalbot.replay.context import Replay
from evalbot.replay.llm import ask
from evalbot.values import Json, JsonObject, dig, to_json, to_text
from evalbot.wording import shorten

FINAL_ANSWER = "format_final_json_response"

_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", type(None): "null"}


@dataclass(frozen=True)
class Parser:
    schema: JsonObject
    # Whether the model has to put its answer under `output` itself.
    wraps: bool
    # The model that gets one try at mending a reply, with its parameters.
    mender: tuple[Node, JsonObject] | None

    purpose = "Gives your final answer to the user. Call it once, when you are done."

    @classmethod
    def of(cls, outer: Node, resolved: dict[Node, JsonObject]) -> "Parser":
        parser = outer.sub_node("ai_outputParser") or outer
        schema = schema_of(parser, resolved[parser], "jsonSchema" if parser.version < 1.2 else None)
        if wraps := parser.version >= 1.1:
            # A reference is to the root, which the wrapper now is.
            shared = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
            required = {"required": ["output"]} if parser.version >= 1.3 else {}
            schema = {"type": "object", "properties": {"output": schema}} | required | shared
        mends = outer is not parser or parser.get("autoFix")
        model = outer.sub_node("ai_languageModel") if mends else None
        return cls(schema, wraps, (model, resolved[model]) if model else None)

    @property
    def instructions(self) -> str:
        where = ', with your answer under the key "output"' if self.wraps else ""
        return f"Reply with JSON alone{where}. It must fit this JSON Schema: {to_json(self.schema)}"

    def wrapped(self, text: str) -> str:
        """An agent's answer in plain JSON need not be under `output`."""
        try:
            data = parse_json(text)
        except ValueError:
            return text
        return to_json({"output": data}) if self.wraps and not _is_wrapper(data) else text

    async def parse(self, text: str, replay: Replay) -> JsonObject:
        try:
            return self._item(text)
        except StepFailed as failure:
            if self.mender is None:
                raise
            replay.state(Menders).add(self.mender[0].name)
            prompt = f"Correct this reply, since {failure}.\n\n{text}\n\n{self.instructions}"
            request = replace(request_for(*self.mender, replay.project.settings), messages=[prompt])
            return self._item((await ask(request, replay)).text)

    def _item(self, text: str) -> JsonObject:
        from jsonschema import Draft7Validator
        from jsonschema.exceptions import best_match
        from referencing import Registry

        try:
            data = json_in(text) if "```" in text else parse_json(text)
        except ValueError:
            data = None
        if data is None:
            raise StepFailed(f"the reply is not JSON: {shorten(text, 200)}")
        try:
            # With a registry of its own, it fetches no schema that a `$ref` names.
            validator = Draft7Validator(self.schema, registry=Registry())
            error = watched(best_match, validator.iter_errors(data))
        except Exception as fault:
            cause = shorten(str(fault).partition("\n")[0], 200)
            raise CannotEvaluate(f"the output parser's schema cannot be used: {cause}") from None
        if error:
            fault_at = f"{error.json_path}: {shorten(error.message, 200)}"
            raise StepFailed(f"the reply does not fit the output parser's schema at {fault_at}")
        item = _as_described(data, self.schema)
        if not self.wraps:
            return {"output": item}
        return dict(item["output"] if _is_wrapper(item.get("output")) else item)


def _is_wrapper(value: Json) -> bool:
    return isinstance(value, dict) and value.keys() == {"output"}


def _as_described(value: Json, schema: Json) -> Json:
    """n8n drops the fields that a schema does not name, and adds those that have a default."""
    if isinstance(value, list):
        return [_as_described(item, dig(schema, "items")) for item in value]
    properties = dig(schema, "properties")
    is_object = isinstance(value, dict) and dig(schema, "type") == "object"
    if not (is_object and isinstance(properties, dict)):
        return value
    usual = {
        k: p["default"] for k, p in properties.items() if isinstance(p, dict) and "default" in p
    }
    given = usual | value
    named = {key: _as_described(given[key], p) for key, p in properties.items() if key in given}
    is_open = schema.keys() & {
        "additionalProperties",
        "patternProperties",
        "allOf",
        "anyOf",
        "oneOf",
    }
    return named | {key: v for key, v in value.items() if is_open and key not in named}


def schema_of(
    node: Node, parameters: JsonObject, key: str | None = None, required_since: float = 1.3
) -> JsonObject:
    """Written out, or made from an example, whose fields later versions of a node require."""
    key = key or ("inputSchema" if node.get("schemaType") == "manual" else "jsonSchemaExample")
    if key not in parameters:
        raise CannotEvaluate(f"`{node.name}` leaves `{key}` at n8n's sample, which evalbot lacks")
    try:
        given = parse_json(to_text(parameters[key]))
    except ValueError:
        raise StepFailed(f"`{key}` of `{node.name}` is not JSON") from None
    schema = given if key != "jsonSchemaExample" else _like(given, node.version >= required_since)
    if not isinstance(schema, dict):
        raise StepFailed(f"`{key}` of `{node.name}` is not a JSON Schema")
    return schema


def _like(example: Json, required: bool) -> JsonObject:
    if isinstance(example, dict):
        properties = {key: _like(value, required) for key, value in example.items()}
        schema: JsonObject = {"type": "object", "properties": properties}
        return schema | {"required": list(example)} if required else schema
    if isinstance(example, list):
        return {"type": "array", "items": _like(example[0], required) if example else {}}
    return {"type": _TYPES[type(example)]}
