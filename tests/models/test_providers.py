"""What today's providers take and refuse."""

import base64
import json
import random

import pytest

from evalbot.models.call import Rejected
from evalbot.models.conversation import Request
from evalbot.models.endpoint import Endpoint
from evalbot.models.tokens import guess_tokens
from evalbot.models.wire import to_call
from evalbot.spec.settings import Model
from evalbot.storage import Storage
from tests.support.apps import App
from tests.support.model_client import ask, converse, model_at
from tests.support.model_server import FORMATS, Fail, ModelServer, Say, UseTools
from tests.support.projects import one_step

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
SUCCEEDS = [{"status": "succeeded"}]
KEY = {"OPENAI_API_KEY": "sk-0123456789"}


def refusal(words):
    return Fail(400, {"error": {"type": "invalid_request_error", "message": words}})


def served_by(server, provider):
    return {"models": {"default": {"provider": provider, "model": "test", "base_url": server.url}}}


@pytest.fixture
def openai_itself(model, monkeypatch):
    """What is meant for OpenAI's own address goes to the fake, which refuses what OpenAI does."""

    def respond(request):
        if request.tools and request.format == "openai":
            return refusal("Function tools with reasoning_effort are not supported")
        if request.tools and not request.tool_answers:
            return UseTools((request.tools[0], {}))
        return '{"priority": "high"}'

    monkeypatch.setattr(Endpoint, "url", lambda _, path, query="": model.url + path)
    model.respond = respond
    return model


def test_an_agent_at_openai_itself_uses_responses(repo, openai_itself):
    params = {"reasoning_effort": "low", "max_tokens": 500, "verbosity": "low"}
    step = {"kind": "agent", "prompt": "Hi", "tools": ["find"], "params": params}
    config = {"models": {"default": "openai:gpt-6-luna"}, "tools": {"find": {"description": "F"}}}
    one_step(repo, step, [{"called": "find"}], config=config, stubs={"find": {"returns": 1}})
    assert repo.run(env=KEY).only["outcome"] == "passed"
    sent = openai_itself.requests[-1]
    assert (sent.format, sent.body["reasoning"]) == ("openai-responses", {"effort": "low"})
    assert (sent.body["max_output_tokens"], sent.body["text"]) == (500, {"verbosity": "low"})


def test_the_starters_model_eval_passes_once_there_is_a_key(repo, openai_itself):
    repo.evalbot("init")
    result = repo.run("support/double-charge", env=KEY).only
    assert result["outcome"] == "passed"
    assert result["usage"]["cost_usd"] > 0


def test_chat_completions_parameters_are_respelt_for_responses(openai_itself):
    function = {"name": "find", "parameters": SCHEMA}
    params = {
        "tools": [{"type": "function", "function": function}],
        "tool_choice": {"type": "function", "function": {"name": "find"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "o", "schema": SCHEMA}},
    }
    assert ask(Model(model="gpt-6-luna", params=params), environ=KEY).tool_requests
    [sent] = openai_itself.requests
    assert sent.body["tools"] == [{"type": "function", "strict": False, **function}]
    assert sent.body["tool_choice"] == {"type": "function", "name": "find"}
    assert sent.output_format == {"type": "json_schema", "name": "o", "schema": SCHEMA}


@pytest.mark.parametrize(
    "request_",
    [
        Request(Model(model="m"), ["Hi"], params={"seed": 1}),
        Request(Model(model="m"), ["Hi"], params={"max_tokens": 5}),
        Request(Model(model="m"), ["Hi"], exact_api=True),
        Request(Model(model="m", base_url="http://127.0.0.1:1/v1"), ["Hi"]),
    ],
)
def test_what_responses_cannot_stand_in_for_stays_on_chat_completions(request_):
    assert to_call(request_).path == "/chat/completions"


@pytest.mark.parametrize(
    ("provider", "params"),
    [
        ("openai", {"response_format": {"type": "json_object"}}),
        ("openai-responses", {"text": {"format": {"type": "json_object"}}}),
    ],
)
def test_the_users_own_output_format_wins(repo, model, provider, params):
    model.respond = '{"n": "one"}'
    step = {"kind": "llm", "prompt": "Hi", "schema": SCHEMA, "params": params}
    result = one_step(repo, step, SUCCEEDS, config=served_by(model, provider)).run().only
    [sent] = model.requests
    assert sent.body.items() >= params.items()
    assert '"required"' in sent.system
    assert "does not fit `schema`: at $.n" in result["reason"]


@pytest.mark.parametrize(
    ("provider", "complaint"),
    [
        ("openai", "This response_format type is unavailable now"),
        ("openai-responses", "Invalid parameter: 'text.format' is not supported with this model"),
        ("anthropic", "Schemas contains too many optional parameters (25), limit: 24"),
    ],
)
@pytest.mark.parametrize(
    ("text", "outcome"), [('{"n": 1}', "passed"), ('{"m": 1}', "failed"), ("One", "failed")]
)
def test_a_refused_schema_is_given_in_words_and_still_holds(
    repo, model, provider, complaint, text, outcome
):
    model.respond = lambda sent: refusal(complaint) if sent.output_format else text
    step = {"kind": "llm", "prompt": "Hi", "schema": SCHEMA}
    one_step(repo, step, SUCCEEDS, config=served_by(model, provider))
    assert [repo.run().only["outcome"] for _ in range(2)] == [outcome] * 2
    refused, in_words = model.requests
    assert (refused.system, '"required"' in in_words.system) == (None, True)


@pytest.mark.parametrize(
    ("complaint", "exact_api"), [("No such parameter: colour", False), ("Bad schema", True)]
)
def test_another_refusal_or_another_programs_request_has_no_fallback(complaint, exact_api):
    with ModelServer([refusal(complaint), "{}"]) as server, pytest.raises(Rejected):
        converse(Request(model_at(server), ["Hi"], schema=SCHEMA, exact_api=exact_api))


@pytest.mark.parametrize(
    ("needed", "params", "outcome"),
    [(15_000, {}, "passed"), (30_000, {}, "error"), (15_000, {"max_tokens": 8192}, "failed")],
)
def test_only_the_users_own_cap_fails_an_eval(repo, model, needed, params, outcome):
    def think(sent):
        cap = sent.body["max_tokens"]
        if cap < needed:
            return Say("", stop="cut_off", thinking="Hm", usage=(20, cap))
        return Say("ok", thinking="Hm", usage=(20, needed))

    model.respond = think
    step = {"kind": "llm", "prompt": "Hi", "params": params}
    result = one_step(repo, step, SUCCEEDS, config=served_by(model, "anthropic")).run().only
    assert result["outcome"] == outcome
    assert ("set `max_tokens`" in (result.get("reason") or "")) == (outcome == "error")


def test_the_default_cap_is_the_most_that_anthropics_sdk_sends_unstreamed():
    from anthropic import Anthropic

    cap = to_call(Request(Model(provider="anthropic", model="m"), ["Hi"])).body["max_tokens"]
    with Anthropic(api_key="unused", base_url="http://127.0.0.1:1") as client:
        client._calculate_nonstreaming_timeout(cap, None)
        with pytest.raises(ValueError, match="Streaming is required"):
            client._calculate_nonstreaming_timeout(cap + 1, None)


def test_a_model_that_allows_less_gets_the_lower_cap(tmp_path):
    def respond(sent):
        return refusal("max_tokens: 21333 > 8192") if sent.body["max_tokens"] > 8192 else "ok"

    with ModelServer(respond) as server:
        for _ in range(2):
            assert ask(model_at(server, "anthropic"), cache=Storage(tmp_path)).text == "ok"
    assert [sent.body["max_tokens"] for sent in server.requests] == [21_333, 8192]


IMAGE = base64.b64encode(random.Random(1).randbytes(700_000)).decode()
URL = f"data:image/png;base64,{IMAGE}"
WITH_AN_IMAGE = {
    "openai": ("chat/completions", "messages", {"type": "image_url", "image_url": {"url": URL}}),
    "openai-responses": (
        "responses",
        "input",
        {"type": "input_image", "image_url": URL, "detail": "auto"},
    ),
    "anthropic": (
        "messages",
        "messages",
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGE}},
    ),
}


@pytest.mark.parametrize("provider", FORMATS)
def test_own_code_sends_a_large_image_within_the_default_budget(repo, model, provider):
    path, key, part = WITH_AN_IMAGE[provider]
    body = {"model": "test", key: [{"role": "user", "content": [part]}]}
    if provider == "anthropic":
        body["max_tokens"] = 50
    source = f"""
        import os, pathlib, urllib.request
        def run():
            url = os.environ["OPENAI_BASE_URL"] + "/{path}"
            return urllib.request.urlopen(url, pathlib.Path("body.json").read_bytes()).status
    """
    repo.write({"body.json": json.dumps(body)})
    assert App(repo, "local").uses(model, provider).python(source).output() == 200
    assert model.requests[0].body == body


def test_encoded_bytes_in_a_prompt_count_as_the_text_that_they_are():
    assert guess_tokens({"messages": [{"role": "user", "content": IMAGE}]}) > 200_000
