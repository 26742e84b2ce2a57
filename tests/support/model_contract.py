"""Holds requests and replies to the official SDKs' types, and to rules that the types omit."""

import functools
import importlib
import re
from collections.abc import Iterator

from pydantic import TypeAdapter

from tests.support import model_bedrock, model_gemini

_DIALECTS = {"gemini": model_gemini, "bedrock": model_bedrock}
# The module and name of a request's type, then of a reply's.
_TYPES = {
    "openai": (
        "openai.types.chat.completion_create_params:CompletionCreateParamsNonStreaming",
        "openai.types.chat:ChatCompletion",
    ),
    "openai-responses": (
        "openai.types.responses.response_create_params:ResponseCreateParamsNonStreaming",
        "openai.types.responses:Response",
    ),
    "anthropic": (
        "anthropic.types.message_create_params:MessageCreateParamsNonStreaming",
        "anthropic.types:Message",
    ),
    "embeddings": ("openai.types:EmbeddingCreateParams", "openai.types:CreateEmbeddingResponse"),
}
_EVENTS = {
    "openai": "openai.types.chat:ChatCompletionChunk",
    "openai-responses": "openai.types.responses:ResponseStreamEvent",
    "anthropic": "anthropic.types:RawMessageStreamEvent",
}


@functools.cache
def _adapter(target):
    module, name = target.split(":")
    return TypeAdapter(getattr(importlib.import_module(module), name))


def _exhaust(value):
    """The SDKs declare their lists as iterables, which pydantic checks only as they are read."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | Iterator):
        for item in value:
            _exhaust(item)


def check_reply(wire_format, body):
    if wire_format in _DIALECTS:
        _DIALECTS[wire_format].check_reply(body)
    elif wire_format in _TYPES:
        _adapter(_TYPES[wire_format][1]).validate_python(body)


def check_events(wire_format, events):
    for event in events:
        if wire_format in _DIALECTS:
            _DIALECTS[wire_format].check_reply(event)
        else:
            _adapter(_EVENTS[wire_format]).validate_python(event)


def check_request(request):
    if request.format in _DIALECTS:
        _DIALECTS[request.format].check_request(request)
    elif request.format in _TYPES:
        target = _TYPES[request.format][0]
        if request.body.get("stream"):
            target = target.replace("NonStreaming", "Streaming")
        _exhaust(_adapter(target).validate_python(request.body, extra="forbid"))
    for name in request.tools:
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"invalid tool name {name!r}"
    assert len(set(request.tools)) == len(request.tools), "two tools have one name"
    asked, answered = request.call_ids, [call_id for call_id, _ in request.tool_results]
    assert sorted(asked) == sorted(answered), f"calls {asked} got the answers {answered}"
    if request.format == "anthropic":
        assert "anthropic-version" in request.headers, "no anthropic-version header"
        assert all(message["content"] for message in request.body["messages"]), "an empty message"
    if wanted := request.output_format:
        _check_schema(request.format, wanted)


def _check_schema(wire_format, wanted):
    schema = wanted["schema"]
    if wire_format == "gemini":
        return
    if wire_format in ("anthropic", "bedrock"):
        from anthropic import transform_schema

        assert transform_schema(schema) == schema, "Anthropic's SDK would change this schema"
        return
    assert schema.get("type") == "object", "OpenAI takes only an object's schema"
    if wanted.get("strict"):
        from openai.lib._pydantic import _ensure_strict_json_schema

        copy = TypeAdapter(dict).dump_python(schema, mode="json")
        strict = _ensure_strict_json_schema(copy, path=(), root=copy)
        assert strict == schema, "OpenAI's SDK would change this schema to make it strict"
