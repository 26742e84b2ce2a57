"""Only a finished reply counts, and only that is cached."""

import json

import pytest

from evalbot.errors import Unavailable
from evalbot.models import lane
from evalbot.models.conversation import Request, ToolAnswer
from evalbot.models.wire import to_call
from evalbot.storage import Storage
from tests.n8n import building as n8n
from tests.support.apps import App
from tests.support.model_client import APP_PATHS, apps_call, ask, converse, model_at, with_models
from tests.support.model_replies import spell
from tests.support.model_server import FORMATS, Fail, ModelRequest, ModelServer, Say, UseTools
from tests.support.model_streams import as_events, as_text
from tests.support.projects import is_judge, one_step, returning
from tests.support.repos import settings

HELLO = [{"role": "user", "content": "Hi"}]
BODIES = {
    "openai": {"messages": HELLO},
    "openai-responses": {"input": "Hi"},
    "anthropic": {"messages": HELLO, "max_tokens": 50},
}
NO_REFUND = [{"contains": "refund", "not": True}]


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(lane, "FIRST_BACKOFF", 0.0002)


@pytest.fixture
def cache(tmp_path):
    return Storage(tmp_path / "storage")


def ending(reason, text="Half"):
    """A server's `respond`: a reply in the request's own format, which stops for this reason."""

    def respond(request):
        body = spell(Say(text), request)
        if request.format == "openai":
            body["choices"][0]["finish_reason"] = reason
        else:
            body["stop_reason" if request.format == "anthropic" else "status"] = reason
        is_stream = request.body.get("stream")
        return Fail(200, as_text(as_events(body, request), request) if is_stream else body)

    return respond


BAD = {
    "empty": lambda _: Say(""),
    "blank": lambda _: Say(" \n"),
    "thought only": lambda _: Say("", thinking="Hm"),
    "no body": lambda _: Fail(200, ""),
    **{str(reason): ending(reason) for reason in ("abort", "network_error", "cancelled", None)},
}


def call_by(who, server, provider):
    model = model_at(server, provider)
    if who == "evalbot":
        return to_call(Request(model, ["Hi"]))
    body = BODIES[provider] | {"model": "fake", "stream": who == "a streaming app"}
    return apps_call(model, APP_PATHS[provider], body)


def exchange(call, cache):
    return with_models(lambda models: models.session(models.account()).exchange(call), cache=cache)


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.parametrize("who", ["evalbot", "an app", "a streaming app"])
def test_an_unfinished_reply_is_retried_then_lost_and_never_cached(who, provider, tmp_path):
    with ModelServer() as server:
        call = call_by(who, server, provider)
        for name, respond in BAD.items():
            server.respond, cache = respond, Storage(tmp_path / name)
            server.requests.clear()
            with pytest.raises(Unavailable, match="no model's answer"):
                exchange(call, cache)
            assert len(server.requests) == lane.TRIES, name
            assert not list((tmp_path / name).rglob("*.json")), name
            server.respond = "whole"
            assert exchange(call, cache) == exchange(call, cache)
            assert len(server.requests) == lane.TRIES + 1, name


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.parametrize("who", ["evalbot", "an app", "a streaming app"])
@pytest.mark.parametrize("bad", [ending("abort"), ending("completed", "")], ids=["abort", "empty"])
def test_a_bad_reply_that_is_in_the_cache_already_is_replaced(who, provider, bad, cache, tmp_path):
    with ModelServer("whole") as server:
        call = call_by(who, server, provider)
        whole = exchange(call, cache)
        [file] = tmp_path.rglob("cache/*.json")
        spoilt = {"reply": bad(ModelRequest(provider, call.body, {})).body}
        file.write_text(json.dumps(json.loads(file.read_text()) | spoilt))
        assert exchange(call, cache) == exchange(call, cache) == whole
    assert len(server.requests) == 2


@pytest.mark.parametrize("reason", ["eos", "eos_token", "STOP", "end_turn"])
def test_other_servers_words_for_finished_count(reason):
    with ModelServer(ending(reason, "whole")) as server:
        assert ask(model_at(server)).stop == "done"


@pytest.mark.parametrize("who", ["an app", "a streaming app"])
def test_each_of_several_choices_has_to_finish(who, cache):
    part = "message" if who == "an app" else "delta"
    choices = [
        {"index": index, part: {"content": "Half"}, "finish_reason": reason}
        for index, reason in enumerate(["stop", "abort"])
    ]
    body = json.dumps({"choices": choices})
    with (
        ModelServer(Fail(200, body if who == "an app" else f"data: {body}\n\n")) as server,
        pytest.raises(Unavailable, match="`finish_reason` is `abort`"),
    ):
        exchange(call_by(who, server, "openai"), cache)


def test_empty_embeddings_are_no_answer(cache):
    with ModelServer([Fail(200, {"data": []}), Fail(200, {"data": [{}]}), "ok"]) as server:
        body = {"model": "fake", "input": "Hi"}
        reply = exchange(apps_call(model_at(server), "/embeddings", body), cache)
    assert json.loads(reply.body)["data"][0]["embedding"] == [2, 1]


@pytest.mark.parametrize("provider", FORMATS)
def test_a_model_may_have_nothing_to_add_to_a_tools_answer(provider, cache):
    with ModelServer(UseTools(("a", {}))) as server:
        model = model_at(server, provider)
        first = ask(model)
        request = Request(model, ["Hi", first, (ToolAnswer(first.tool_requests[0].id, "Sent"),)])
        server.respond = Say("", usage=(20, 2))
        silence, _ = converse(request, cache=cache)
        assert (silence.text, silence.stop) == ("", "done")
        server.respond = Say("", usage=(20, 0))
        with pytest.raises(Unavailable, match="an empty reply"):
            converse(request, cache=cache)


def a_step(repo, model):
    one_step(repo, {"kind": "llm", "prompt": "Hi"}, NO_REFUND, server=model)


def a_judge(repo, model):
    one_step(repo, returning("Hi"), [{"judge": "Offers a refund", "not": True}], server=model)


def a_node(repo, model):
    chain = n8n.node("Chain", "ai.chainLlm", 1.5, {"promptType": "define", "text": "Hi"})
    wires = [("Start", "Chain"), ("Model", "Chain", "ai_languageModel")]
    repo.write(
        {
            "evalbot.yaml": settings(model),
            n8n.FILE: n8n.workflow([n8n.start(), chain, n8n.chat_model()], wires),
            "evals/flow/e.yaml": n8n.an_eval("Chain", {"Start": [{}]})
            | {"expect": [{"path": "[0].text", **NO_REFUND[0]}]},
        }
    )


def an_app_that_catches_everything(repo, model):
    source = """
        import json, os, urllib.request
        def run():
            body = json.dumps({"model": "test", "messages": [{"role": "user", "content": "Hi"}]})
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            try:
                with urllib.request.urlopen(url, body.encode()) as response:
                    return json.load(response)["choices"][0]["message"]["content"]
            except Exception:
                return "Sorry"
    """
    App(repo, "local").uses(model).python(source).write({"expect": NO_REFUND})


@pytest.mark.parametrize("bad", ["empty", "abort"])
@pytest.mark.parametrize("write", [a_step, a_judge, a_node, an_app_that_catches_everything])
def test_an_outage_is_an_error_and_does_not_outlive_itself(repo, model, write, bad):
    write(repo, model)
    model.respond = BAD[bad]
    ran = repo.run()
    assert (ran.code, ran.only["outcome"]) == (3, "error")
    assert bad in ran.only["reason"]
    model.respond = lambda request: '{"pass": true}' if is_judge(request) else "A refund"
    assert repo.run().only["outcome"] == "failed"
