"""Warm workers of one kind: as few as keep the queue moving."""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from copy import copy

from evalbot.errors import FilesWanted, Unavailable
from evalbot.sandbox.execution import Hopeless, NeverStarted, RunningJob
from evalbot.sandbox.protocol import JobResult
from evalbot.sandbox.worker import Worker

REVIEW_SECONDS = 0.025
# Quick jobs get more than one worker only once their queue has lasted this long.
BACKLOG_SECONDS = 0.5
# Beyond this many, quick jobs wait for evalbot's own process and not for a worker.
QUICK_WORKERS = min(os.cpu_count() or 1, 4)


class Pool:
    def __init__(self, new_worker: Callable[[], Worker], limit: int) -> None:
        self._new_worker = new_worker
        self._limit = limit
        self._lives: dict[Worker, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._idle: list[Worker] = []
        self._running: set[RunningJob] = set()
        self._queue: deque[asyncio.Future[Worker]] = deque()
        self._review: asyncio.TimerHandle | None = None
        self._failure: Exception | None = None
        self._jobs = 0

    @property
    def is_idle(self) -> bool:
        return not self._jobs

    async def run(self, new_execution: Callable[[], RunningJob]) -> JobResult:
        self._jobs += 1
        try:
            # At worst, every worker died while it was idle.
            for _ in range(len(self._lives)):
                with suppress(NeverStarted):
                    return await self._attempt(new_execution())
            return await self._attempt(new_execution())
        finally:
            self._jobs -= 1

    def close(self) -> set[asyncio.Task[None]]:
        """Ends every worker. They are gone when the tasks returned are done."""
        self._fail(Unavailable("the sandbox is closed"))
        for worker in list(self._lives):
            self._retire(worker)
        return set(self._tasks)

    async def _attempt(self, execution: RunningJob) -> JobResult:
        worker = await self._acquire()
        self._running.add(execution)
        try:
            return await execution.run(worker)
        except (Hopeless, FilesWanted) as error:
            self._fail(error)
            raise
        finally:
            self._running.remove(execution)
            if execution.worker_is_clean:
                self._offer(worker)
            else:
                self._retire(worker)

    async def _acquire(self) -> Worker:
        if self._failure:
            raise copy(self._failure)
        if self._idle:
            return self._idle.pop()
        turn: asyncio.Future[Worker] = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        if not self._review:
            self._grow(queued_for=0)
        try:
            return await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled() and not turn.exception():
                self._offer(turn.result())
            raise

    def _offer(self, worker: Worker) -> None:
        while self._queue:
            if not (turn := self._queue.popleft()).done():
                turn.set_result(worker)
                return
        self._idle.append(worker)

    def _grow(self, queued_for: float) -> None:
        """Runs again and again while jobs queue. Each slow job earns the pool a spare worker."""
        self._review = None
        waiting = sum(not turn.done() for turn in self._queue)
        if not waiting:
            return
        slow = sum(execution.is_slow for execution in self._running)
        wanted = max(2 * slow, QUICK_WORKERS if queued_for > BACKLOG_SECONDS else 1)
        for _ in range(min(wanted, len(self._running) + waiting, self._limit) - len(self._lives)):
            worker = self._new_worker()
            self._lives[worker] = task = asyncio.create_task(self._live(worker))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._review = asyncio.get_running_loop().call_later(
            REVIEW_SECONDS, self._grow, queued_for + REVIEW_SECONDS
        )

    async def _live(self, worker: Worker) -> None:
        """A worker's whole life is a task of the pool's, so no job's cancellation can leak it."""
        try:
            await worker.start()
            self._offer(worker)
            await worker.keep_alive()
        except Exception as error:
            self._lives.pop(worker, None)
            if self._lives:
                self._limit = len(self._lives)
            else:
                self._fail(error)
        finally:
            await worker.close()

    def _retire(self, worker: Worker) -> None:
        if life := self._lives.pop(worker, None):
            life.cancel()

    def _fail(self, error: Exception) -> None:
        self._failure = error
        while self._queue:
            if not (turn := self._queue.popleft()).done():
                turn.set_exception(copy(error))
