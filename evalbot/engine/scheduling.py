"""How replays share the machine."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

T = TypeVar("T")


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[None]], at_once: int) -> None:
    pending = iter(items)

    async def worker() -> None:
        for item in pending:
            await work(item)

    await together(*(worker() for _ in range(at_once)))


async def together(*work: Awaitable[None]) -> None:
    """Like `gather`, but nothing is left running after an error, which is raised as it is."""
    tasks = [asyncio.ensure_future(item) for item in work]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class SharedLock:
    """Shared by any number of replays, or held by one `alone`."""

    def __init__(self) -> None:
        self._door = asyncio.Lock()
        self._present = 0
        self._empty = asyncio.Event()
        self._empty.set()

    async def __aenter__(self) -> None:
        async with self._door:
            self._present += 1
            self._empty.clear()

    async def __aexit__(self, *_: object) -> None:
        self._present -= 1
        if not self._present:
            self._empty.set()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        async with self._door:
            await self._empty.wait()
            yield
