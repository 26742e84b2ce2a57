"""Hard budgets: a call sets its share aside before it starts, and pays when it ends."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from evalbot.errors import Unavailable
from evalbot.models.forecast import Forecast
from evalbot.models.prices import Tariff
from evalbot.models.tokens import Tokens
from evalbot.spec.settings import Budget

# Money is counted in whole billionths of a dollar, so that three dimes fit into $0.30.
_PER_USD = 1e9
# What a call takes: its tokens and its money, so that `in_usd` is the index.
_Size = tuple[int, int]


def _size_of(tokens: Tokens, tariff: Tariff | None) -> _Size:
    return tokens.total, round(tariff(tokens) * _PER_USD) if tariff else 0


class SpendingLimit(Struct):
    setting: str
    amount: float
    in_usd: bool
    # Unless it covers this many blind guesses, a model's first call runs alone.
    crowd: int = 1
    spent: float = 0
    held: float = 0

    def share(self, likely: float, most: float, is_blind: bool) -> float:
        """What to set aside for a call. Raises if it would not fit even alone."""
        left = max(self.amount - self.spent, 0)
        if likely > left:
            raise Unavailable(
                f"the budget does not cover the next model call (about {self._show(likely)}, with "
                f"{self._show(left)} of {self._show(self.amount)} left): "
                f"raise `budget.{self.setting}` in evalbot.yaml"
            )
        return left if most * (self.crowd if is_blind else 1) > left else most

    def has_room(self, share: float) -> bool:
        return not share or self.spent + self.held + share <= self.amount

    def _show(self, amount: float) -> str:
        return f"${amount / _PER_USD:.4g}" if self.in_usd else f"{amount:,.0f} tokens"


def _limits(
    scope: str, usd: float, tokens: int, usd_setting: str | None, crowd: int = 1
) -> tuple[SpendingLimit, ...]:
    return (
        SpendingLimit(
            usd_setting or f"{scope}_usd", round(usd * _PER_USD, 0), in_usd=True, crowd=crowd
        ),
        SpendingLimit(f"{scope}_tokens", tokens, in_usd=False, crowd=crowd),
    )


class Account:
    """The limits that a call has to fit: one eval's, and the run's."""

    def __init__(self, limits: tuple[SpendingLimit, ...], freed: asyncio.Event) -> None:
        self._limits = limits
        self._freed = freed

    async def reserve(self, forecast: Callable[[], Forecast], tariff: Tariff | None) -> list[float]:
        """Waits for calls in flight if they are in the way; each of them improves the forecast."""
        while True:
            expected = forecast()
            likely, most = _size_of(expected.likely, tariff), _size_of(expected.most, tariff)
            shares = [
                limit.share(likely[limit.in_usd], most[limit.in_usd], expected.blind)
                for limit in self._limits
            ]
            if all(map(SpendingLimit.has_room, self._limits, shares)):
                break
            await self._freed.wait()
        for limit, share in zip(self._limits, shares, strict=True):
            limit.held += share
        return shares

    def release(self, shares: list[float]) -> None:
        for limit, share in zip(self._limits, shares, strict=True):
            limit.held -= share
        self._freed.set()
        self._freed.clear()

    def pay(self, used: Tokens, tariff: Tariff | None) -> None:
        size = _size_of(used, tariff)
        for limit in self._limits:
            limit.spent += size[limit.in_usd]


class RunBudget:
    def __init__(self, budget: Budget, concurrency: int, usd_setting: str | None = None) -> None:
        """`usd_setting` is the one to name when the money runs out, if not the usual ones."""
        self._budget = budget
        self._usd_setting = usd_setting
        self._limits = _limits(
            "per_run", budget.per_run_usd, budget.per_run_tokens, usd_setting, concurrency
        )
        self._freed = asyncio.Event()

    def account(self) -> Account:
        own = _limits(
            "per_eval", self._budget.per_eval_usd, self._budget.per_eval_tokens, self._usd_setting
        )
        return Account(self._limits + own, self._freed)
