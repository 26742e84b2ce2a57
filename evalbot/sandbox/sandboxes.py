"""Chooses where each job runs, and keeps the workers for the length of a run."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Hashable, Mapping
from copy import copy
from functools import partial
from typing import Any, Self, TypeVar

from evalbot.errors import CannotEvaluate, Unavailable
from evalbot.sandbox.local import LocalWorker, find_runtime
from evalbot.sandbox.pool import Pool
from evalbot.sandbox.protocol import Host, Job, JobResult, Language
from evalbot.sandbox.worker import Backend, Worker
from evalbot.spec.settings import SandboxMode, SandboxSettings

STOCK_IMAGES = {"javascript": "node:24-slim", "python": "python:3.13-slim"}

T = TypeVar("T")


class Sandboxes:
    """Starts nothing until the first job, and leaves nothing behind on exit.

    `workers` bounds each combination of language, image and memory. Code that is not `trusted`
    runs in Docker or not at all.
    """

    def __init__(
        self,
        mode: SandboxMode,
        *,
        environ: Mapping[str, str],
        notify: Callable[[str], None],
        trusted: bool = True,
        workers: int = 16,
    ) -> None:
        self.backend: Backend | None = None
        self._mode = mode if trusted else "docker"
        self._environ = environ
        self._notify = notify
        self._trusted = trusted
        self._workers = workers
        self._pools: list[Pool] = []
        self._attempts: dict[Hashable, asyncio.Task[Any]] = {}
        self._notified = False
        self._closed = threading.Event()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._closed.set()
        for attempt in self._attempts.values():
            attempt.cancel()
        endings = [task for pool in self._pools for task in pool.close()]
        await _outlast_cancellation([*self._attempts.values(), *endings])

    async def run(self, job: Job, settings: SandboxSettings, host: Host | None = None) -> JobResult:
        if self._closed.is_set():
            raise Unavailable("the sandbox is closed")
        image = settings.image or self._environ.get("EVALBOT_IMAGE") or STOCK_IMAGES[job.language]
        kind = (job.language, image, settings.memory_bytes)
        backend, pool = await self._once(kind, partial(self._open_pool, *kind))
        result = await pool.run(job, host)
        if self.backend != "local":
            self.backend = backend
        return result

    async def _open_pool(self, language: Language, image: str, memory: int) -> tuple[Backend, Pool]:
        backend: Backend = "docker"
        new_worker = None if self._mode == "local" else await self._docker(language, image, memory)
        if new_worker is None:
            backend = "local"
            find = partial(asyncio.to_thread, find_runtime, language, self._environ)
            new_worker = partial(LocalWorker, *await self._once(language, find), memory)
        self._pools.append(pool := Pool(new_worker, self._workers))
        return backend, pool

    async def _docker(
        self, language: Language, image: str, memory: int
    ) -> Callable[[], Worker] | None:
        """Returns None where the job may run locally instead."""
        from evalbot.sandbox.container import ContainerWorker, Image
        from evalbot.sandbox.docker_engine import connect, fetch_image

        remedy = "start Docker"
        try:
            client = await self._once("engine", partial(asyncio.to_thread, connect, self._environ))
            remedy = "set `sandbox.image` (or EVALBOT_IMAGE) to an image that Docker can get"
            fetch = partial(asyncio.to_thread, fetch_image, client, image, self._closed)
            found = Image(image, await self._once(("image", image), fetch))
        except Unavailable as error:
            if not self._trusted:
                raise Unavailable(f"a fork's code needs Docker, but {error}: {remedy}") from error
            if self._mode == "docker":
                raise Unavailable(f"{error}: {remedy}, or use `--sandbox local`") from error
            if not self._notified:
                self._notified = True
                self._notify(f"Code runs locally, without a container, because {error}.")
            return None
        return partial(ContainerWorker, client, found, language, memory)

    async def _once(self, key: Hashable, attempt: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """All jobs share one attempt, and its failure too."""
        if key not in self._attempts:
            self._attempts[key] = asyncio.create_task(attempt())
        try:
            result: T = await asyncio.shield(self._attempts[key])
        except CannotEvaluate as error:
            # Raising one object for every job would pile all their tracebacks onto it.
            raise copy(error) from error.__cause__
        return result


async def _outlast_cancellation(tasks: list[asyncio.Task[Any]]) -> None:
    finished = asyncio.gather(*tasks, return_exceptions=True)
    interruption = None
    while not finished.done():
        try:
            await asyncio.shield(finished)
        except asyncio.CancelledError as error:
            interruption = error
    if interruption:
        raise interruption
