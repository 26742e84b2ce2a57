import json
import subprocess
import sys

import pytest

from evalbot.errors import Unavailable
from evalbot.models.conversation import Request
from evalbot.results import Usage
from evalbot.storage import Storage
from tests.support.model_client import ask, converse, model_at, outcomes, with_models
from tests.support.model_server import FORMATS, Fail, ModelServer, Say, UseTools
from tests.support.needs import PROJECT


@pytest.fixture
def cache(tmp_path):
    return Storage(tmp_path / "storage")


@pytest.mark.parametrize("provider", FORMATS)
def test_a_cached_reply_is_the_same_and_needs_no_key_or_budget(provider, cache):
    async def again(models):
        session = models.session(models.account(), cache="only")
        return await session.generate(request), session, models

    with ModelServer(UseTools(("a", {}), thinking="Hm", usage=(1000, 500), delay=0.05)) as server:
        model = model_at(server, provider, api_key_env="KEY", price={"input": 1, "output": 2})
        request = Request(model, ["Hi"])
        first, paid = converse(request, cache=cache, environ={"KEY": "sk-0123456789"})
        second, free, models = with_models(again, cache=cache, budget={"per_run_tokens": 0})
    assert (second, len(server.requests)) == (first, 1)
    assert paid.usage == Usage(turns=1, input_tokens=1000, output_tokens=500, cost_usd=0.002)
    assert free.usage == Usage(turns=1, input_tokens=1000, output_tokens=500, cached_replies=1)
    assert paid.full_cost_usd == free.full_cost_usd == 0.002
    assert free.seconds_offset >= 0.05
    assert (models.spent, models.missing_secrets) == (Usage(), [])


def test_endpoint_request_and_sample_tell_replies_apart_but_credentials_do_not(cache):
    with ModelServer() as server, ModelServer() as other:
        for token in ("first-secret", "second-secret"):
            auth = {"Authorization": f"Bearer {token}"}
            for changed in [{}, {"model": "b"}, {"params": {"seed": 1}}, {"base_url": other.url}]:
                ask(model_at(server, headers=auth, **changed), cache=cache)
            ask(model_at(server, headers=auth | {"X-Beta": "on"}), cache=cache)
            ask(model_at(server, headers=auth), "Another prompt", cache=cache)
            ask(model_at(server, headers=auth), sample=1, cache=cache)
            assert (len(server.requests), len(other.requests)) == (6, 1)


def test_fresh_neither_reads_nor_writes(cache):
    with ModelServer(["one", "two", "three"]) as server:
        modes = ["fresh", "use", "fresh", "use"]
        texts = [ask(model_at(server), cache=cache, mode=mode).text for mode in modes]
    assert texts == ["one", "two", "three", "two"]


def test_only_never_calls_the_model(cache):
    with ModelServer() as server:
        for storage in (cache, None):
            with pytest.raises(Unavailable, match="cache"):
                ask(model_at(server), cache=storage, mode="only")
    assert server.requests == []


def test_errors_and_unusable_replies_are_not_cached(cache):
    bad = [Say("x", stop=stop) for stop in ("cut_off", "refused", "discarded")]
    bad += [Fail(400), Fail(200, "garbage")]
    with ModelServer([*bad, "unreadable"]) as server:
        model = model_at(server, "anthropic")
        with_models(lambda models: outcomes(models, model, len(bad)), cache=cache)
        assert ask(model, cache=cache, keep=lambda reply: reply.text == "ok").text == "unreadable"
    assert len(server.requests) == 6
    assert not cache.root.exists()


@pytest.mark.parametrize(
    "damage",
    [b"", b'{"version": 1', b"\xff", b"[]", {"version": 0}, {"reply": {}}, {"seconds": "1"}],
    ids=str,
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(cache, damage):
    with ModelServer(["one", "two", "three"]) as server:
        ask(model_at(server), cache=cache)
        [path] = cache.root.rglob("*.json")
        if isinstance(damage, dict):
            damage = json.dumps(json.loads(path.read_text()) | damage).encode()
        path.write_bytes(damage)
        assert [ask(model_at(server), cache=cache).text for _ in range(2)] == ["two", "two"]


def test_a_cache_that_cannot_be_written_is_one_notice(cache):
    cache.root.write_text("a file is in the way")
    notices = []
    with ModelServer() as server:
        replies = with_models(
            lambda models: outcomes(models, model_at(server), 3), cache=cache, notify=notices.append
        )
    assert [reply.text for reply in replies] == ["ok"] * 3
    assert len(notices) == 1


def test_a_cached_run_loads_neither_the_client_nor_the_price_list(cache):
    script = """
import pathlib, sys
from evalbot.models import prices
from tests.support.model_client import Model, Request, converse
from evalbot.storage import Storage
prices._may_be_listed = lambda model: True
request = Request(Model(model="fake", base_url=sys.argv[1]), ["Hi"])
_, session = converse(request, cache=Storage(pathlib.Path(sys.argv[2])))
print(session.full_cost_usd, {"wreq", "genai_prices"} & sys.modules.keys())
"""
    with ModelServer(Say("ok", usage=(1000, 0))) as server:
        ask(model_at(server, price={"input": 1, "output": 1}), "Hi", cache=cache)
        command = [sys.executable, "-c", script, server.url, cache.root]
        printed = subprocess.check_output(command, cwd=PROJECT, text=True)
    assert printed == "0.001 set()\n"
