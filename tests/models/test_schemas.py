"""Structured output. The server compares each schema with what the official SDK makes of it."""

import copy
import json

import pytest

from evalbot.models.conversation import Request
from tests.support.model_client import converse, model_at
from tests.support.model_server import FORMATS, ModelServer

TICKET = {
    "type": "object",
    "properties": {"priority": {"enum": ["low", "high"]}, "category": {"type": "string"}},
}
STRICT = {
    "type": "object",
    "properties": {"tags": {"type": "array", "items": {"type": "string"}}},
    "required": ["tags"],
    "additionalProperties": False,
}
RICH = {
    "$defs": {"Person": {"properties": {"mail": {"type": "string", "format": "email"}}}},
    "properties": {
        "score": {"type": "number", "minimum": 0, "description": "How good"},
        "people": {"type": "array", "items": {"$ref": "#/$defs/Person"}, "minItems": 2},
        "note": {"oneOf": [{"type": "string", "maxLength": 9}, {"type": "null"}]},
        "kind": {"type": "string", "const": "review"},
        "minimum": {"type": ["integer", "null"]},
    },
    "required": ["score"],
}


def sent_for(provider, schema, **params):
    untouched = copy.deepcopy(schema)
    with ModelServer() as server:
        converse(
            Request(model_at(server, provider), ["Hi"], "Triage.", schema=schema, params=params)
        )
    assert schema == untouched
    return server.requests[0]


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.parametrize("schema", [TICKET, STRICT, RICH])
def test_an_ordinary_schema_uses_native_structured_output(provider, schema):
    sent = sent_for(provider, schema)
    assert sent.output_format["schema"]["properties"].keys() == schema["properties"].keys()
    assert sent.output_format["schema"].get("required") == schema.get("required")
    assert sent.system == "Triage."


@pytest.mark.parametrize("provider", ["openai", "openai-responses"])
def test_openai_is_strict_only_about_a_schema_that_meets_its_rules(provider):
    loose_inside = STRICT | {"properties": {"tags": TICKET}}
    strict = [sent_for(provider, s).output_format["strict"] for s in (STRICT, TICKET, loose_inside)]
    assert strict == [True, False, False]


def test_bounds_that_anthropic_refuses_are_described_instead():
    score = sent_for("anthropic", RICH).output_format["schema"]["properties"]["score"]
    assert score == {"type": "number", "description": 'How good\n\n{"minimum": 0}'}


@pytest.mark.parametrize(
    ("provider", "schema"),
    [
        ("openai", {"type": "array", "items": {"type": "string"}}),
        ("openai-responses", {"enum": ["yes", "no"]}),
        ("anthropic", {"type": "object"}),
        ("anthropic", {"properties": {"anything": {}}}),
        ("anthropic", {"properties": {"anything": True}}),
        ("anthropic", TICKET | {"additionalProperties": {"type": "number"}}),
        ("anthropic", TICKET | {"required": ["unlisted"]}),
    ],
)
def test_a_schema_that_the_provider_cannot_express_goes_into_the_system_prompt(provider, schema):
    sent = sent_for(provider, schema)
    assert sent.output_format is None
    assert sent.system.startswith("Triage.\n\n")
    assert sent.system.endswith(json.dumps(schema))


@pytest.mark.parametrize(
    ("provider", "name", "setting"),
    [("openai-responses", "text", "verbosity"), ("anthropic", "output_config", "effort")],
)
def test_the_schema_joins_the_users_own_output_settings(provider, name, setting):
    assert sent_for(provider, TICKET, **{name: {setting: "low"}}).body[name].keys() == {
        setting,
        "format",
    }
