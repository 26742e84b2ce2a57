"""What tokens cost. An unknown price is None, never 0."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from evalbot.models.endpoint import base_url
from evalbot.models.tokens import Tokens
from evalbot.spec.settings import Model


class Rates(NamedTuple):
    """USD per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


@dataclass(frozen=True)
class Tariff:
    # Dearest first: the rates for a request with more input tokens than the number.
    tiers: Sequence[tuple[int, Rates]]
    per_request: float = 0.0

    def cost(self, tokens: Tokens) -> float:
        rates = next(rates for start, rates in self.tiers if tokens.input > start)
        plain = tokens.input - tokens.cache_read - tokens.cache_write - tokens.cache_write_1h
        millionths = (
            max(plain, 0) * rates.input
            + tokens.output * rates.output
            + tokens.cache_read * rates.cache_read
            + tokens.cache_write * rates.cache_write
            + tokens.cache_write_1h * rates.cache_write_1h
        )
        return millionths / 1e6 + self.per_request


def tariff_of(model: Model) -> Tariff | None:
    if model.price:
        return _flat(model.price.input, model.price.output)
    return _listed(base_url(model), model.model) if _may_be_listed(model) else None


class PriceList:
    """Looks each model up once, in a thread, so that the slow load stalls no other replay."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Tariff | None] = {}
        self._loading = asyncio.Lock()

    async def tariff(self, model: Model) -> Tariff | None:
        if model.price or not _may_be_listed(model):
            return tariff_of(model)
        key = base_url(model), model.model
        if key not in self._known:
            async with self._loading:
                if key not in self._known:
                    self._known[key] = await asyncio.to_thread(tariff_of, model)
        return self._known[key]


def _may_be_listed(model: Model) -> bool:
    return base_url(model).startswith("https://")


@cache
def _flat(input_rate: float, output_rate: float) -> Tariff:
    return Tariff([(-1, Rates(input_rate, output_rate, input_rate, input_rate, input_rate))])


@cache
def _listed(url: str, name: str) -> Tariff | None:
    """By address as well as name: a self-hosted model does not cost what its maker asks."""
    from genai_prices import Usage, calc_price

    try:
        price = calc_price(Usage(), name, provider_api_url=url).model_price
    except LookupError:
        return None
    if not price.input_mtok:  # Listed without a price per token.
        return None
    cache_write = price.cache_write_mtok or price.input_mtok
    listed = (
        price.input_mtok,
        price.output_mtok or 0,
        price.input_mtok if price.cache_read_mtok is None else price.cache_read_mtok,
        cache_write,
        price.cache_write_1h_mtok or cache_write,
    )
    starts = {-1, *(tier.start for rate in listed for tier in getattr(rate, "tiers", ()))}
    tiers = [
        (start, Rates(*(_rate_above(start, rate) for rate in listed)))
        for start in sorted(starts, reverse=True)
    ]
    return Tariff(tiers, per_request=_rate_above(-1, price.requests_kcount or 0) / 1000)


def _rate_above(start: int, rate: Any) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))
