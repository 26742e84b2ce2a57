"""A time limit on work that calls models."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evalbot.errors import Unavailable
from evalbot.models.client import Session

_SHORTEST_LOOK = 0.02


@asynccontextmanager
async def time_limit(seconds: float | None, *sessions: Session) -> AsyncIterator[None]:
    """Limits time as `asyncio.timeout` does, not counting waits for a busy server or a slot."""
    if seconds is None:
        yield
        return
    loop = asyncio.get_running_loop()

    def now() -> float:
        return loop.time() - sum(session.seconds_delayed for session in sessions)

    deadline = now() + seconds
    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal timer
        if (left := deadline - now()) > 0:
            timer = loop.call_later(max(left, _SHORTEST_LOOK), look)
        else:
            limit.reschedule(loop.time())

    timer = loop.call_later(seconds, look)
    try:
        async with asyncio.timeout(None) as limit:
            yield
    except TimeoutError:
        if any(session.disturbed for session in sessions):
            raise Unavailable("the model's server was failing when the time ran out") from None
        raise
    finally:
        timer.cancel()
