"""Holds the fake GitHub to GitHub's OpenAPI description, where that file is present.

It only checks, so the fake answers alike with and without it.
"""

import functools
import json

from openapi_schema_validator import OAS30Validator

from tests.support.github_routes import ROUTES
from tests.support.needs import REAL_DATA, has_real_data

_FORMATS = {"date-time": "2026-01-01T00:00:00Z", "uri": "https://example.com/"}
# The excerpt of the description lacks these.
UNDESCRIBED = ("actions/get-workflow-permissions", "repos/get-branch-rules")
_BLANKS = {"integer": 1, "number": 1, "boolean": False, "array": []}


@functools.cache
def description():
    return json.loads((REAL_DATA / "github/openapi.json").read_text())


def described(operation):
    method, path = ROUTES[operation].split()
    return description()["paths"][path][method.lower()]


def check_request(operation, query, body):
    if operation in UNDESCRIBED or not has_real_data():
        return
    spec = described(operation)
    parameters = map(_resolved, spec.get("parameters", ()))
    known = {parameter["name"] for parameter in parameters if parameter["in"] == "query"}
    assert set(query) <= known, f"{operation} takes no {set(query) - known}"
    if schema := _schema_of(spec.get("requestBody", {})):
        _validate(schema, body)
        # The description would let a misspelt key pass.
        assert set(body) <= set(schema["properties"]), f"{operation} got {set(body)}"
    else:
        assert body is None


def check_reply(operation, status, facts):
    """A reply may leave fields out, but each that it has is one of GitHub's."""
    if operation in UNDESCRIBED or not has_real_data():
        return
    if schema := _schema_of(described(operation)["responses"][str(status)]):
        _validate(schema, _completed(schema, facts))
    else:
        assert facts is None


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
