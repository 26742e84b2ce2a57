"""How hard to press one model: fewer calls while it struggles, and none while it is down."""

import asyncio
import math
import random
import time

from evalbot.errors import Unavailable
from evalbot.models.faults import Fault

FIRST_BACKOFF = 0.25
TRIES = 5
TRIES_WHEN_RATE_LIMITED = 7
# Of calls lost in a row. A few may be the fault of their own requests, so others still get a try.
LOSSES_TO_STOP_RETRYING = 3
LOSSES_TO_STOP_CALLING = 20
REST_SECONDS = 30.0
WIDENING_PER_REPLY = 0.25


class Lane:
    def __init__(self, concurrency: int) -> None:
        self._widest = concurrency
        self._width = float(concurrency)
        self._narrowed_at = -math.inf
        self._in_flight = 0
        self._freed = asyncio.Event()
        self._losses = 0
        self._last_loss = ""
        self._rests_until = -math.inf

    async def enter(self) -> None:
        while self._in_flight >= int(self._width):
            await self._freed.wait()
        self._in_flight += 1

    def leave(self) -> None:
        self._in_flight -= 1
        self._freed.set()
        self._freed.clear()

    def refuse_if_down(self) -> None:
        if self._losses >= LOSSES_TO_STOP_CALLING and time.monotonic() < self._rests_until:
            raise Unavailable(self._last_loss)

    def answered(self) -> None:
        self._losses = 0
        self._width = min(self._width + WIDENING_PER_REPLY, self._widest)

    def overloaded(self, sent_at: float) -> None:
        # Requests that were sent together fail together, and count as one signal.
        if sent_at > self._narrowed_at:
            self._narrowed_at = time.monotonic()
            self._width = max(self._width / 2, 1)

    def backoff(self, fault: Fault, tries: int) -> float:
        """Seconds to wait before the next try. Raises if there is to be none."""
        most = TRIES_WHEN_RATE_LIMITED if fault.status == 429 else TRIES
        if fault.kind != "passing" or tries >= most or self._losses >= LOSSES_TO_STOP_RETRYING:
            self._losses += 1
            self._last_loss = fault.message
            self._rests_until = time.monotonic() + REST_SECONDS
            raise Unavailable(fault.message) from None
        if fault.retry_after is not None:
            return fault.retry_after
        return FIRST_BACKOFF * 2.0 ** (tries - 1) * random.uniform(0.75, 1.25)
