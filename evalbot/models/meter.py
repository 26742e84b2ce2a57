"""Adding up what calls used: tokens, money and time."""

import time
from collections.abc import Iterable

from evalbot.models.tokens import Tokens
from evalbot.results import Usage


def _add(total: float | None, cost: float | None) -> float | None:
    if total is None or cost is None:
        return None
    # Rounded, so that three dimes make $0.30.
    return round(total + cost, 12) if cost else total


def usage_of(tokens: Tokens, cost: float | None, seconds: float = 0.0) -> Usage:
    """Of one turn that was paid for."""
    return Usage(
        turns=1,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cost_usd=_add(0.0, cost),
        seconds=seconds,
        cached_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write + tokens.cache_write_1h,
    )


class Meter:
    def __init__(self) -> None:
        self._turns = self._cached = self._input = self._output = 0
        self._cache_read = self._cache_write = 0
        self._paid: float | None = 0.0
        self.full_cost: float | None = 0.0
        self._lap: Meter | None = None

    def lap(self) -> "Meter":
        """A meter for what is added from now on, until the next lap."""
        self._lap = Meter()
        return self._lap

    def add(
        self, tokens: Tokens, cost: float | None, *, cached: bool = False, is_turn: bool = True
    ) -> None:
        self._turns += is_turn
        self._cached += cached
        self._input += tokens.input
        self._output += tokens.output
        self._cache_read += tokens.cache_read
        self._cache_write += tokens.cache_write + tokens.cache_write_1h
        self.full_cost = _add(self.full_cost, cost)
        if not cached:
            self._paid = _add(self._paid, cost)
        if self._lap:
            self._lap.add(tokens, cost, cached=cached, is_turn=is_turn)

    @property
    def usage(self) -> Usage:
        return Usage(
            turns=self._turns,
            input_tokens=self._input,
            output_tokens=self._output,
            cost_usd=self._paid,
            cached_replies=self._cached,
            cached_tokens=self._cache_read,
            cache_write_tokens=self._cache_write,
        )


def total_of(meters: Iterable[Meter]) -> Usage:
    total = sum((meter.usage for meter in meters), Usage())
    total.cost_usd = _add(0.0, total.cost_usd)
    return total


class Delays:
    """The time during which a replay had calls open and none of them was being answered."""

    def __init__(self) -> None:
        self._open = self._sent = 0
        self._past = 0.0
        self._since: float | None = None

    @property
    def seconds(self) -> float:
        """Includes a wait that is still going on."""
        return self._past + (0 if self._since is None else time.monotonic() - self._since)

    def clock(self) -> float:
        """Seconds on a clock that stands still during a delay."""
        return time.monotonic() - self.seconds

    def change(self, *, open_calls: int = 0, sent_calls: int = 0) -> None:
        self._past = self.seconds
        self._open += open_calls
        self._sent += sent_calls
        self._since = time.monotonic() if self._open and not self._sent else None

    def add_lost_try(self, seconds: float) -> None:
        """It was at the server in vain. Beside a call that is still there, it held nothing up."""
        if not self._sent:
            self._past += seconds
