"""Faults that come after the status 200, and streams as compatible servers really send them."""

import json

import pytest

from evalbot.errors import Unavailable
from evalbot.models import lane
from tests.support.model_client import APP_PATHS, apps_call, ask, model_at, with_models
from tests.support.model_server import Fail, ModelServer

HELLO = [{"role": "user", "content": "Hi"}]
BODIES = {
    "openai": {"messages": HELLO},
    "openai-responses": {"input": "Hi"},
    "anthropic": {"messages": HELLO, "max_tokens": 50},
}
HALF = {"choices": [{"index": 0, "delta": {"content": "Half"}}]}


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(lane, "FIRST_BACKOFF", 0.002)


def stream(*events):
    return Fail(200, "".join(f"data: {json.dumps(event)}\n\n" for event in events))


def streamed(server, provider="openai"):
    body = BODIES[provider] | {"model": "fake", "stream": True}
    call = apps_call(model_at(server, provider), APP_PATHS[provider], body)
    return with_models(lambda models: models.session(models.account()).exchange(call))


def finished(reason):
    return Fail(200, {"choices": [{"message": {"content": "Half"}, "finish_reason": reason}]})


@pytest.mark.parametrize(
    ("provider", "event"),
    [
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        ("openai", {"error": {"type": "server_error", "message": "Sorry"}}),
        ("openai", HALF),
        ("openai-responses", {"type": "error", "code": "rate_limit_exceeded", "message": "Slow"}),
        (
            "openai-responses",
            {
                "type": "response.failed",
                "response": {"status": "failed", "output": [], "error": {"code": "server_error"}},
            },
        ),
    ],
)
def test_a_stream_that_the_server_gives_up_is_tried_again(provider, event):
    with ModelServer([stream(event), "whole"]) as server:
        assert b"data: " in streamed(server, provider).body
    assert len(server.requests) == 2


def test_another_error_in_a_stream_is_quoted_and_not_tried_again():
    error = {"error": {"type": "invalid_request_error", "message": "Flagged"}}
    with (
        ModelServer(stream(*[HALF] * 50, error)) as server,
        pytest.raises(Unavailable, match="but: Flagged"),
    ):
        streamed(server)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        Fail(200, {"error": {"code": 502, "message": "Upstream failed"}}),
        *map(finished, ("error", "aborted", "insufficient_system_resource")),
    ],
)
def test_half_an_answer_is_not_taken_for_the_answer(reply):
    with ModelServer([reply, "whole"]) as server:
        assert ask(model_at(server)).text == "whole"


def test_a_full_context_cuts_a_reply_off():
    with ModelServer(finished("model_length")) as server:
        assert ask(model_at(server)).stop == "cut_off"


def piece(arguments, name=None, **keys):
    call = {"function": {"name": name, "arguments": arguments}, **keys}
    return {"choices": [{"delta": {"tool_calls": [call]}}]}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece('{"n": 1}', "t", index=0, id="a"), piece('{"n": 2}', "t", index=0, id="b")],
        [piece('{"n": 1}', "t", id=""), piece('{"n": 2}', "t", id="")],
        [piece('{"n":', "t", id="a"), piece("1}"), piece('{"n": 2}', "t", id="b")],
        [
            *(piece('{"n":', "t", index=n, id=f"c{n}") for n in (0, 1)),
            piece("1}", "t", index=0, id="c0"),
            piece("2}", index=1),
        ],
    ],
)
def test_streamed_calls_stay_apart_whatever_their_index(pieces):
    end = {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}
    with ModelServer(stream(*pieces, end)) as server:
        requests = streamed(server).tool_requests
    assert [(call.name, call.args) for call in requests] == [("t", {"n": 1}), ("t", {"n": 2})]
