"""A busy server is waited out, once for all calls, and at no cost to a step's time."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from evalbot.errors import Unavailable
from evalbot.models import lane, relay
from evalbot.models.conversation import Reply
from tests.support.apps import App
from tests.support.model_client import ask, model_at, outcome, outcomes, with_models
from tests.support.model_server import Fail, ModelServer, Say
from tests.support.projects import one_step

BUSY = [Fail(429), Fail(503), Fail(529), Fail(200, {"error": {"type": "overloaded_error"}})]


@pytest.fixture
def clock(monkeypatch):
    """Back-offs move this clock on, and take no real time. Those that overlap count once."""
    clock = SimpleNamespace(now=0.0)

    async def sleep(seconds):
        until = clock.now + seconds
        await asyncio.sleep(0.002)
        clock.now = max(clock.now, until)

    monkeypatch.setattr(lane, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(relay, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(relay, "asyncio", SimpleNamespace(sleep=sleep, Semaphore=asyncio.Semaphore))
    return clock


@pytest.mark.parametrize("fault", BUSY, ids=str)
@pytest.mark.parametrize("seconds", [10, 50])
def test_a_busy_server_is_waited_out(clock, fault, seconds):
    with ModelServer(lambda _: fault if clock.now < seconds else "ok") as server:
        replies = with_models(lambda models: outcomes(models, model_at(server), 40))
    assert {type(reply) for reply in replies} == {Reply}


def test_a_server_that_stays_busy_is_given_up_after_a_minute(clock):
    with ModelServer(Fail(429)) as server, pytest.raises(Unavailable, match="HTTP 429"):
        ask(model_at(server))
    assert 60 <= clock.now <= 70
    assert len(server.requests) < 20


@pytest.mark.parametrize("concurrency", [1, 16])
def test_a_thousand_evals_wait_for_one_outage_once(clock, concurrency):
    with ModelServer(Fail(503)) as server:
        errors = with_models(
            lambda models: outcomes(models, model_at(server), 1000), concurrency=concurrency
        )
    assert {type(error) for error in errors} == {Unavailable}
    assert 60 <= clock.now < 120
    assert len(server.requests) < 300


def test_a_request_that_the_server_trips_over_is_not_waited_out(clock):
    async def use(models):
        bad = asyncio.ensure_future(outcome(models, model_at(server), "bad"))
        while not bad.done():
            await outcome(models, model_at(server), "good")
        return bad.result()

    with ModelServer(lambda sent: Fail(500) if sent.prompt == "bad" else "ok") as server:
        assert isinstance(with_models(use), Unavailable)
    assert clock.now < 60


@pytest.mark.parametrize("fault", [Fail(503), Fail(503, delay=0.6)], ids=["quick", "slow"])
def test_waiting_uses_none_of_a_steps_time(repo, model, fault):
    back_at = []

    def respond(_):
        back_at.append(time.monotonic() + 2)
        return fault if time.monotonic() < back_at[0] else "ok"

    model.respond = respond
    step = {"kind": "llm", "prompt": "Hi", "timeout": 1.5}
    one_step(repo, step, [{"contains": "ok"}], server=model)
    assert repo.run().only["outcome"] == "passed"


@pytest.mark.parametrize(("first", "outcome"), [([], "failed"), ([Fail(503)], "error")])
def test_a_reply_that_never_comes_still_runs_out_of_time(repo, model, first, outcome):
    model.respond = [*first, Say("ok", delay=60)]
    step = {"kind": "llm", "prompt": "Hi", "timeout": 0.8}
    one_step(repo, step, [{"contains": "ok"}], server=model)
    result = repo.run().only
    assert (result["outcome"], "time" in result["reason"]) == (outcome, True)


@pytest.mark.parametrize(("apps_limit", "outcome"), [(30, "passed"), (0.3, "error")])
def test_a_busy_server_never_fails_own_code(repo, model, apps_limit, outcome):
    source = f"""
        import json, os, urllib.request
        def run():
            body = json.dumps(dict(model="test", messages=[dict(role="user", content="Hi")]))
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            return urllib.request.urlopen(url, body.encode(), timeout={apps_limit}).status
    """
    model.respond = [Fail(503, headers={"Retry-After": "2"}), "ok"]
    assert App(repo, "local").uses(model).python(source, timeout=1.5).result()["outcome"] == outcome
