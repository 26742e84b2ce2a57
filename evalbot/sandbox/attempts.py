"""Work that many jobs need done once, such as getting an image."""

import asyncio
from collections.abc import Callable, Hashable
from copy import copy
from typing import Any, TypeVar

from evalbot.errors import EvalbotError

T = TypeVar("T")


class Attempts:
    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[Any]] = {}

    async def once(self, work: Callable[..., T], *args: Any, key: Hashable = ()) -> T:
        """Runs `work` in a thread. All who ask with its `key` share the result, or the failure."""
        if (work, key) not in self._tasks:
            self._tasks[work, key] = asyncio.create_task(asyncio.to_thread(work, *args))
        try:
            result: T = await asyncio.shield(self._tasks[work, key])
        except EvalbotError as error:
            # Raising one object for every job would pile all their tracebacks onto it.
            raise copy(error) from error.__cause__
        return result

    def cancel(self) -> list[asyncio.Task[Any]]:
        for task in self._tasks.values():
            task.cancel()
        return list(self._tasks.values())
