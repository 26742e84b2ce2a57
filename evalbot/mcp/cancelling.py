"""Runs a tool in a thread, and lets it know when the client no longer wants its answer."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# Done once the current call is cancelled, or its client is gone.
cancellation: ContextVar[Future[None]] = ContextVar("cancellation")


async def in_a_thread(work: Callable[[], T]) -> T:
    cancellation.set(cancelled := Future[None]())
    try:
        return await asyncio.to_thread(work)
    except asyncio.CancelledError:
        cancelled.set_result(None)
        raise
