"""What tokens cost. An unknown price is None, never 0."""

import asyncio
from collections.abc import Callable
from functools import cache

from evalbot.models.endpoint import base_url
from evalbot.models.tokens import Tokens
from evalbot.spec.settings import Model

# Gives what one request costs, in USD.
Tariff = Callable[[Tokens], float]


def tariff_of(model: Model) -> Tariff | None:
    if price := model.price:
        return lambda tokens: (tokens.input * price.input + tokens.output * price.output) / 1e6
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
def _listed(url: str, name: str) -> Tariff | None:
    """By address as well as name: a self-hosted model does not cost what its maker asks."""
    from genai_prices import Usage, calc_price

    try:
        price = calc_price(Usage(), name, provider_api_url=url).model_price
    except LookupError:
        return None
    if not price.input_mtok:  # Listed without a price per token.
        return None

    def cost(tokens: Tokens) -> float:
        written = tokens.cache_write + tokens.cache_write_1h
        usage = Usage(
            # A reply may count more cached tokens than input tokens, which the library refuses.
            input_tokens=max(tokens.input, tokens.cache_read + written),
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=written,
            cache_write_1h_tokens=tokens.cache_write_1h,
        )
        return float(price.calc_price(usage)["total_price"])

    return cost
