"""How hard to press one model: fewer calls while it struggles, and none while it is down."""

import asyncio
import math
import random
import time

from msgspec import Struct

from evalbot.errors import Unavailable
from evalbot.models.faults import Fault

FIRST_BACKOFF = 0.25
LONGEST_BACKOFF = 8.0
TRIES = 5
# A busy server gets at least this many tries, over at least this long: rate limits last a minute.
TRIES_WHEN_BUSY = 7
PATIENCE_SECONDS = 60.0
# Of calls lost in a row. A few may be the fault of their own requests, so others still get a try.
LOSSES_TO_STOP_RETRYING = 3
LOSSES_TO_STOP_CALLING = 20
REST_SECONDS = 30.0
WIDENING_PER_REPLY = 0.25


class Streak(Struct):
    """Faults in a row."""

    count: int = 0
    since: float = math.inf

    def add(self) -> None:
        self.count += 1
        self.since = min(self.since, time.monotonic())

    @property
    def is_waited_out(self) -> bool:
        return self.count >= TRIES_WHEN_BUSY and time.monotonic() - self.since >= PATIENCE_SECONDS


class Lane:
    def __init__(self, concurrency: int) -> None:
        self._widest = concurrency
        self._width = float(concurrency)
        self._narrowed_at = -math.inf
        self._in_flight = 0
        self._freed = asyncio.Event()
        # Of all its calls, so that an outage is waited out once, and not by each of them.
        self._busy = Streak()
        self._answered_at: float | None = None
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
        self._busy = Streak()
        self._answered_at = time.monotonic()
        self._losses = 0
        self._width = min(self._width + WIDENING_PER_REPLY, self._widest)

    def overloaded(self, sent_at: float) -> None:
        # Requests that were sent together fail together, and count as one signal.
        if sent_at > self._narrowed_at:
            self._narrowed_at = time.monotonic()
            self._width = max(self._width / 2, 1)

    def backoff(self, fault: Fault, faults: Streak) -> float:
        """Seconds until the next try of a call with these `faults`. Raises if there is none."""
        faults.add()
        if self._is_worth_waiting_out(fault, faults):
            self._busy.add()
            # Another call in flight may be bringing the first answer, which is slower than a fault.
            is_lost = faults.is_waited_out or (self._busy.is_waited_out and self._in_flight == 1)
        else:
            is_lost = faults.count >= TRIES or self._losses >= LOSSES_TO_STOP_RETRYING
        if is_lost or fault.kind != "passing":
            self._losses += 1
            self._last_loss = fault.message
            self._rests_until = time.monotonic() + REST_SECONDS
            raise Unavailable(fault.message) from None
        if fault.retry_after is not None and not fault.busy:
            return fault.retry_after
        pause = min(FIRST_BACKOFF * 2.0 ** min(faults.count - 1, 16), LONGEST_BACKOFF)
        return max(pause * random.uniform(0.75, 1.25), fault.retry_after or 0)

    def _is_worth_waiting_out(self, fault: Fault, faults: Streak) -> bool:
        if self._answered_at is None:
            # An address that never answered is more likely wrong than restarting.
            return fault.busy
        if fault.status == 500 and self._answered_at > faults.since:
            # The server answers others, so it trips over this very request.
            return False
        return fault.busy or fault.unreachable
