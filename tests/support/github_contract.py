"""GitHub's OpenAPI description: which requests exist, and what their replies look like."""

import functools
import json
import re
from dataclasses import dataclass

from openapi_schema_validator import OAS30Validator

from tests.support.needs import shared_path

API_VERSION = "2022-11-28"

_FORMATS = {"date-time": "2026-01-01T00:00:00Z", "uri": "https://example.com/"}
_BLANKS = {"integer": 1, "number": 1, "boolean": False, "array": []}


@functools.cache
def description():
    return json.loads(shared_path("data/github/openapi.json").read_text())


@dataclass
class Operation:
    spec: dict
    # The values in the path, by name.
    arguments: dict

    @property
    def id(self):
        return self.spec["operationId"]

    def check_request(self, query, body):
        parameters = map(_resolved, self.spec.get("parameters", ()))
        known = {parameter["name"] for parameter in parameters if parameter["in"] == "query"}
        assert set(query) <= known, f"{self.id} takes no {set(query) - known}"
        if schema := _schema_of(self.spec.get("requestBody", {})):
            _validate(schema, body)
            # The description would let a misspelt key pass.
            assert set(body) <= set(schema["properties"]), f"{self.id} got {set(body)}"
        else:
            assert body is None

    def reply(self, status, facts):
        """`facts`, with every other field that the description requires."""
        schema = _schema_of(self.spec["responses"][str(status)])
        if schema is None:
            return None
        body = _completed(schema, facts)
        _validate(schema, body)
        return body


def operation(method, path):
    for template, methods in description()["paths"].items():
        # A ref, a file's path and a comparison may hold slashes.
        pattern = re.sub(r"\{(ref|path|basehead)\}", r"(?P<\1>.+)", template)
        found = re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern), path)
        if found and method.lower() in methods:
            return Operation(methods[method.lower()], found.groupdict())
    raise AssertionError(f"GitHub has no {method} {path}")


def _schema_of(message):
    return _resolved(message).get("content", {}).get("application/json", {}).get("schema")


def _validate(schema, value):
    OAS30Validator({**schema, "components": description()["components"]}).validate(value)


def _resolved(node):
    while "$ref" in node:
        node = functools.reduce(dict.get, node["$ref"].split("/")[1:], description())
    return node


def _completed(schema, facts=...):
    schema = _resolved(schema)
    if choices := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
        return _completed(choices[0], facts)
    if isinstance(facts, list):
        return [_completed(schema["items"], item) for item in facts]
    if facts is ... and schema.get("nullable") and "enum" not in schema:
        return None
    if "properties" in schema and facts is not None:
        given = {} if facts is ... else facts
        names = {*schema.get("required", ()), *given}
        return {n: _completed(schema["properties"][n], given.get(n, ...)) for n in names}
    if facts is not ...:
        return facts
    if "enum" in schema:
        return schema["enum"][0]
    return _BLANKS.get(schema.get("type"), _FORMATS.get(schema.get("format"), "x"))
