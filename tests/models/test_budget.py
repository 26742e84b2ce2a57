import asyncio
import random

import pytest

from evalbot.errors import Unavailable
from evalbot.models.conversation import Reply
from tests.support.model_client import ask, model_at, outcome, outcomes, with_models
from tests.support.model_server import Fail, ModelServer, Say

# A token costs a millionth of a dollar, so that one number can be either kind of limit.
PRICE = {"input": 1, "output": 1}
ROOMY = {"per_eval_usd": 1e3, "per_run_usd": 1e3, "per_eval_tokens": 10**9, "per_run_tokens": 10**9}
SETTINGS = list(ROOMY)


def limited(setting, tokens):
    return ROOMY | {setting: tokens / 1e6 if setting.endswith("usd") else tokens}


def spend(server, setting, limit, count, **model):
    async def use(models):
        account = models.account() if "eval" in setting else None
        results = await outcomes(models, model_at(server, **model), count, account)
        return results, models.spent

    return with_models(use, budget=limited(setting, limit))


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("params", [{}, {"max_tokens": 100}])
@pytest.mark.parametrize("usage", [(30, 100), (900, 100), (6000, 100)], ids=str)
def test_equal_replies_use_a_budget_up_and_never_exceed_it(setting, params, usage):
    limit = sum(usage) * 41 // 2
    with ModelServer(Say("ok", usage=usage, delay=0.005)) as server:
        results, spent = spend(server, setting, limit, 60, price=PRICE, params=params)
    assert len(server.requests) == spent.turns == 20
    assert spent.tokens <= limit
    assert spent.cost_usd == pytest.approx(spent.tokens / 1e6)
    refused = [result for result in results if not isinstance(result, Reply)]
    assert all(isinstance(e, Unavailable) and f"budget.{setting}" in str(e) for e in refused)
    assert server.peak > 1


def test_no_budget_that_covers_one_reply_is_exceeded():
    rng = random.Random(2)
    with ModelServer() as server:
        for _ in range(40):
            usage = rng.randint(1, 5000), rng.randint(1, 5000)
            limit = int(sum(usage) * rng.uniform(1, 30))
            server.respond = Say("ok", usage=usage)
            _, spent = spend(server, rng.choice(SETTINGS), limit, 32, price=PRICE)
            assert 0 < spent.tokens <= limit


def test_a_run_that_cannot_afford_a_full_first_wave_sends_one_call_ahead():
    with ModelServer(Say("ok", usage=(30, 40_000), delay=0.01)) as server:
        _, spent = spend(server, "per_run_tokens", 100_000, 16)
    assert spent.turns == 2


def test_a_budget_can_be_spent_to_the_last_cent():
    with ModelServer(Say("ok", usage=(100, 1000))) as server:
        price = {"input": 0, "output": 100}
        _, spent = spend(server, "per_run_usd", 300_000, 5, price=price)
    assert (spent.turns, spent.cost_usd) == (3, 0.3)


@pytest.mark.parametrize("price", [{"input": 0.25, "output": 2}, {"input": 5, "output": 30}, None])
def test_default_budgets_fill_every_slot_at_once(price):
    async def once_all_are_in(_):
        await asyncio.to_thread(server.wait_for_requests, 16, 10)
        return "ok"

    with ModelServer(once_all_are_in) as server:
        with_models(lambda models: outcomes(models, model_at(server, price=price), 16))
    assert server.peak == 16


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize(
    ("limit", "prompt", "params"),
    [(0, "Hi", {}), (500, "word " * 1000, {}), (500, "Hi", {"max_tokens": 600})],
    ids=["nothing", "long prompt", "high cap"],
)
def test_a_call_that_cannot_be_covered_never_starts(setting, limit, prompt, params):
    with ModelServer() as server, pytest.raises(Unavailable, match=setting):
        ask(model_at(server, price=PRICE, params=params), prompt, budget=limited(setting, limit))
    assert server.requests == []


def test_one_evals_spent_budget_leaves_the_others_theirs():
    async def use(models):
        greedy = await outcomes(models, model_at(server), 3, models.account())
        return greedy, await outcome(models, model_at(server))

    with ModelServer(Say("ok", usage=(50, 50))) as server:
        greedy, other = with_models(use, budget={"per_eval_tokens": 250})
    assert [type(result) for result in greedy] == [Reply, Reply, Unavailable]
    assert other.text == "ok"


def test_one_huge_reply_does_not_get_later_evals_refused():
    async def use(models):
        return [await outcome(models, model_at(server)) for _ in range(6)]

    small = Say("ok", usage=(30, 10))
    with ModelServer([small, small, Say("long", usage=(1500, 1500)), small]) as server:
        results = with_models(use, budget={"per_eval_tokens": 1000})
    assert {type(result) for result in results} == {Reply}


def test_without_price_or_usage_the_cost_is_unknown_and_the_token_budget_holds():
    with ModelServer(Say("word " * 400, usage=None)) as server:
        _, spent = spend(server, "per_run_tokens", 3000, 30)
    assert spent.cost_usd is None
    assert 2000 < spent.tokens <= 3000
    assert 3 <= len(server.requests) <= 6


def test_a_reply_that_is_billed_but_useless_is_counted():
    failed = Fail(200, {"choices": [], "usage": {"prompt_tokens": 70, "completion_tokens": 30}})
    with ModelServer([failed, Say("x", stop="cut_off", usage=(70, 30))]) as server:
        _, spent = spend(server, "per_run_tokens", 10**6, 1)
    assert spent.tokens == 200
