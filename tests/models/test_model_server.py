"""The fake server has to notice what a real one would refuse."""

import json
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from pydantic import ValidationError

from tests.support.model_client import model_at, outcome, with_models
from tests.support.model_server import ModelServer

HELLO = {"role": "user", "content": "Hi"}
OPEN_SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}}
STRICT = {"type": "json_schema", "name": "x", "schema": OPEN_SCHEMA, "strict": True}
NATIVE = {"type": "json_schema", "schema": OPEN_SCHEMA}


def post(path, body):
    with ModelServer() as server:
        data = json.dumps({"model": "fake"} | body).encode()
        request = Request(server.url + path, data, {"anthropic-version": "2023-06-01"})
        build_opener(ProxyHandler({})).open(request).close()


@pytest.mark.parametrize(
    ("path", "valid", "fault"),
    [
        ("/chat/completions", {"messages": [HELLO]}, fault)
        for fault in [
            {"max_output_tokens": 1},
            {"messages": [HELLO | {"role": "nobody"}]},
            {"messages": [HELLO | {"extra": 1}]},
            {"messages": [HELLO, {"role": "tool", "tool_call_id": "1", "content": ""}]},
            {"tools": [{"type": "function", "function": {"name": "a.b"}}]},
        ]
    ]
    + [
        ("/responses", {"input": [HELLO]}, fault)
        for fault in [{"input": [HELLO | {"extra": 1}]}, {"text": {"format": STRICT}}]
    ]
    + [
        ("/messages", {"messages": [HELLO], "max_tokens": 1}, fault)
        for fault in [
            {"messages": [{"role": "user", "content": [{"type": "text", "txt": "Hi"}]}]},
            {"output_config": {"format": NATIVE}},
        ]
    ],
)
def test_an_invalid_request_fails_the_test(path, valid, fault):
    post(path, valid)
    with pytest.raises((ValidationError, AssertionError)):
        post(path, valid | fault)


def test_an_exception_in_respond_fails_the_test():
    with pytest.raises(ZeroDivisionError), ModelServer(lambda _: 1 / 0) as server:
        with_models(lambda models: outcome(models, model_at(server)))
