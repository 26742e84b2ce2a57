"""Prices and estimates. Nothing here makes a request."""

import asyncio

import genai_prices
import pytest

from evalbot.commands.estimating import estimate
from evalbot.models.conversation import Request
from evalbot.models.prices import PriceList, tariff_of
from evalbot.models.tokens import Tokens
from evalbot.spec.settings import Model, Price


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("openai", "gpt-5-mini"),
        ("openai", "gpt-5.5"),
        ("openai-responses", "gpt-4o"),
        ("anthropic", "claude-sonnet-4-5"),
        ("anthropic", "claude-sonnet-5"),
    ],
)
@pytest.mark.parametrize(
    "tokens",
    [
        Tokens(1000, 500),
        Tokens(9000, 5, 4000, 2000, 1000),
        Tokens(200_000, 9),
        Tokens(400_000, 9, 7),
    ],
)
def test_listed_prices_agree_with_the_price_list(provider, name, tokens):
    model = Model(provider=provider, model=name)
    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write + tokens.cache_write_1h,
        cache_write_1h_tokens=tokens.cache_write_1h,
    )
    listed = genai_prices.calc_price(usage, name, provider_id=model.vendor).total_price
    assert asyncio.run(PriceList().tariff(model))(tokens) == pytest.approx(float(listed))


def test_another_listed_provider_is_known_by_its_address():
    model = Model(model="deepseek-chat", base_url="https://api.deepseek.com/v1")
    assert tariff_of(model)(Tokens(1000, 1000)) > 0


@pytest.mark.parametrize(
    "model",
    [
        Model(model="no-such-model"),
        Model(model="whisper-1"),
        Model(model="gpt-5-mini", base_url="http://127.0.0.1:8080/v1"),
        Model(model="gpt-5-mini", base_url="https://llm.example.com/v1"),
    ],
)
def test_an_unknown_price_is_none(model):
    assert estimate(Request(model, ["Hi"])).cost_usd is None


def test_an_estimate_follows_the_prompt_the_cap_and_the_users_own_price():
    model = Model(model="gpt-5-mini", price=Price(input=1, output=100))
    guess = estimate(Request(model, ["word " * 800], params={"max_tokens": 20}))
    assert 800 < guess.input_tokens < 1200
    assert (guess.turns, guess.output_tokens) == (1, 20)
    assert guess.cost_usd == pytest.approx((guess.input_tokens + 2000) / 1e6)


def test_more_cached_tokens_than_input_tokens_are_priced_as_cached():
    tariff = tariff_of(Model(model="gpt-5-mini"))
    assert tariff(Tokens(5, 5, cache_read=100)) == tariff(Tokens(100, 5, cache_read=100)) > 0
