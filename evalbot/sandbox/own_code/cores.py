"""Lets as many apps start at once as there are cores.

Starting is nearly all computing. More starts than cores finish no sooner, and each of them
spends its time limit on waiting for the processor.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

# Where a process can be held to some of the machine's cores, only those count.
_USABLE = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
CORES = max(2, _USABLE or 0)


class Cores:
    def __init__(self) -> None:
        self._free = asyncio.Semaphore(CORES)

    @property
    def are_busy(self) -> bool:
        return self._free.locked()

    @asynccontextmanager
    async def take(self, at_most: float) -> AsyncIterator[Callable[[], None]]:
        """Gives a function that frees the core early. An app that hangs keeps it `at_most` s."""
        await self._free.acquire()
        is_held = True

        def free() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                self._free.release()

        timer = asyncio.get_running_loop().call_later(at_most, free)
        try:
            yield free
        finally:
            timer.cancel()
            free()
