"""Retries, outages and concurrency."""

import asyncio
import time
from email.utils import formatdate

import pytest

from evalbot.errors import Unavailable
from evalbot.models import lane
from evalbot.models.call import Rejected
from evalbot.models.conversation import Reply, Request
from evalbot.models.faults import LONGEST_RETRY_AFTER, retry_after
from tests.support.model_client import ask, converse, model_at, outcome, outcomes, with_models
from tests.support.model_server import FORMATS, Drop, Fail, ModelServer, Say


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(lane, "FIRST_BACKOFF", 0.002)
    monkeypatch.setattr(lane, "PATIENCE_SECONDS", 0)


@pytest.mark.parametrize(
    "fault",
    [*map(Fail, (408, 409, 429, 500, 529)), Drop(), Fail(400, headers={"x-should-retry": "true"})],
    ids=str,
)
def test_a_passing_fault_is_retried_and_paid_for_once(fault):
    with ModelServer([fault, fault, "ok"]) as server:
        reply, session = converse(Request(model_at(server), ["Hi"]))
    assert (reply.text, len(server.requests)) == ("ok", 3)
    assert (session.disturbed, session.usage.turns) == (True, 1)


@pytest.mark.parametrize(
    ("fault", "tries"),
    [(Fail(408), 5), (Fail(429), 7), (Fail(500, headers={"x-should-retry": "false"}), 1)],
)
def test_retries_are_bounded(fault, tries):
    with (
        ModelServer(fault) as server,
        pytest.raises(Unavailable, match=f"{fault.status}: it failed"),
    ):
        ask(model_at(server))
    assert len(server.requests) == tries


def test_retry_after_is_obeyed_and_is_not_the_steps_time():
    with ModelServer([Fail(429, headers={"Retry-After": "0.2"}), "ok"]) as server:
        _, session = converse(Request(model_at(server), ["Hi"]))
    assert session.seconds_offset <= -0.19


def test_retry_after_is_read_in_each_spelling_and_capped():
    assert retry_after("9", milliseconds="250") == 0.25
    assert retry_after("86400") == LONGEST_RETRY_AFTER
    assert 20 < retry_after(formatdate(time.time() + 30, usegmt=True)) <= 30
    assert {retry_after(text) for text in ("soon", "-1", "nan", "")} == {None}


def test_a_rejected_request_gives_the_providers_words_and_leaves_the_endpoint_open():
    async def use(models):
        return [await outcome(models, model_at(server)) for _ in range(2)]

    body = {"error": {"message": "Unsupported parameter:\n'temperature'" + " and so on" * 500}}
    with ModelServer([Fail(400, body), "ok"]) as server:
        error, reply = with_models(use)
    assert type(error) is Rejected
    assert "HTTP 400: Unsupported parameter: 'temperature'" in str(error)
    assert len(str(error)) < 500
    assert reply.text == "ok"


@pytest.mark.parametrize("provider", FORMATS)
def test_a_garbage_reply_is_an_outage(provider):
    nulls = {"choices": [{"message": None}], "output": [None], "content": [{"type": "text"}]}
    failed = {"status": "failed", "output": [], "error": {"message": "server_error"}}
    numbers = {"choices": [{"message": {"content": 5}}], "output": 5, "content": 5, "usage": 5}
    bodies = ["", "<html>Sign in</html>", "[" * 5000, [], {"choices": []}, nulls, failed, numbers]
    with ModelServer() as server:
        for body in bodies:
            server.respond = Fail(200, body)
            with pytest.raises(Unavailable, match="no model's answer"):
                ask(model_at(server, provider))


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (401, {}),
        (402, {}),
        (429, {"type": "insufficient_quota"}),
        (429, {"code": "project_spend_limit_exceeded"}),
        (400, {"type": "billing_error"}),
        (400, {"message": "Your credit balance is too low to access the Anthropic API."}),
        (400, {"message": "You have reached your specified workspace API usage limits."}),
        (200, {"code": "insufficient_quota"}),
    ],
)
def test_a_refused_key_or_bill_closes_the_endpoint_with_one_message(status, error):
    async def use(models):
        errors = await outcomes(models, model_at(server), 100)
        errors.append(await outcome(models, model_at(server, "openai-responses", model="other")))
        return errors, await outcome(models, model_at(healthy))

    def refuse(request):
        return Fail(status, {"error": {"message": f"No, {request.prompt}"} | error})

    with ModelServer(refuse) as server, ModelServer() as healthy:
        errors, elsewhere = with_models(use, concurrency=4)
    assert len({(type(error), str(error)) for error in errors}) == 1
    assert isinstance(errors[0], Unavailable)
    assert len(server.requests) <= 4
    assert elsewhere.text == "ok"


def test_a_server_that_is_down_is_not_tried_by_every_eval_but_again_after_a_rest(monkeypatch):
    async def use(models):
        errors = await outcomes(models, model_at(server), 1000)
        tried, server.respond = len(server.requests), "back"
        await asyncio.sleep(lane.REST_SECONDS)
        return errors, tried, await outcome(models, model_at(server))

    monkeypatch.setattr(lane, "REST_SECONDS", 0.7)
    with ModelServer(Fail(503)) as server:
        errors, tried, later = with_models(use)
    assert {type(error) for error in errors} == {Unavailable}
    assert tried < 200
    assert later.text == "back"


def test_a_server_that_has_stopped_is_named():
    with ModelServer() as server:
        model = model_at(server)
    with pytest.raises(Unavailable, match=r"cannot reach 127\.0\.0\.1"):
        ask(model)


def test_a_few_requests_that_always_fail_do_not_stop_the_others():
    async def use(models):
        return [
            await outcome(models, model_at(server), prompt) for prompt in ["bad"] * 5 + ["good"]
        ]

    with ModelServer(lambda sent: Fail(500) if sent.prompt == "bad" else "ok") as server:
        assert with_models(use)[-1].text == "ok"


def test_concurrency_is_shared_by_all_models():
    async def use(models):
        await asyncio.gather(*(outcomes(models, model_at(server, model=n), 10) for n in "ab"))

    with ModelServer(Say("ok", delay=0.05)) as server:
        with_models(use, concurrency=5)
    assert (server.peak, len(server.requests)) == (5, 20)


def test_concurrency_backs_off_under_a_rate_limit_and_recovers():
    served = 0

    async def three_at_a_time(_):
        nonlocal served
        if served >= 3:
            return Fail(429, headers={"retry-after-ms": "30"})
        served += 1
        await asyncio.sleep(0.01)
        served -= 1
        return "ok"

    async def use(models):
        replies = await outcomes(models, model_at(server), 60)
        tried, server.peak, server.respond = len(server.requests), 0, Say("ok", delay=0.05)
        await outcomes(models, model_at(server), 100)
        return replies, tried

    with ModelServer(three_at_a_time) as server:
        replies, tried = with_models(use)
    assert {type(reply) for reply in replies} == {Reply}
    assert tried < 100
    assert server.peak == 16


def test_cancelled_calls_give_back_their_slots_and_their_share_of_the_budget():
    async def use(models):
        calls = asyncio.ensure_future(outcomes(models, model_at(server), 5))
        await asyncio.to_thread(server.wait_for_requests, 1)
        calls.cancel()
        await asyncio.wait([calls])
        server.respond = "ok"
        return await asyncio.wait_for(outcomes(models, model_at(server), 3), 20), models.spent

    with ModelServer(Say("late", delay=60)) as server:
        replies, spent = with_models(use, concurrency=2, budget={"per_run_tokens": 500})
    assert [reply.text for reply in replies] == ["ok"] * 3
    assert spent.turns == 3


def test_time_in_the_queue_is_known_while_the_call_still_waits():
    async def use(models):
        first, second = (models.session(models.account()) for _ in range(2))
        request = Request(model_at(server), ["Hi"])
        calls = asyncio.gather(first.generate(request), second.generate(request))
        await asyncio.sleep(0)
        before = first.seconds_offset, second.seconds_offset
        await asyncio.sleep(0.1)
        after = first.seconds_offset, second.seconds_offset
        await calls
        return before, after, second.disturbed

    with ModelServer([Say("ok", delay=0.3), "ok"]) as server:
        before, after, disturbed = with_models(use, concurrency=1)
    assert after[0] == before[0]
    assert after[1] < before[1] - 0.09
    assert not disturbed
