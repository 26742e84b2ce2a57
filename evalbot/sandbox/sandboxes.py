"""Runs jobs on workers, which it keeps for the length of a run."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Collection, Hashable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from evalbot.errors import CannotEvaluate
from evalbot.sandbox.docker.images import runtime_for_commands
from evalbot.sandbox.execution import RunningJob
from evalbot.sandbox.inline_execution import InlineExecution
from evalbot.sandbox.local import LocalRuntime, LocalWorker
from evalbot.sandbox.own_code.copies import Copies
from evalbot.sandbox.own_code.cores import Cores
from evalbot.sandbox.own_code.files import PackedApp
from evalbot.sandbox.own_code.program import app_program, target_file
from evalbot.sandbox.own_code.server import execution_of
from evalbot.sandbox.placement import Placement
from evalbot.sandbox.pool import Pool
from evalbot.sandbox.programs import CONTAINER_SCRATCH, Program, Runtime, program
from evalbot.sandbox.protocol import AppHost, AppJob, CodeJob, Host, JobResult
from evalbot.sandbox.services import ServiceStarter, require_running
from evalbot.sandbox.worker import Backend, NoRuntime, Worker
from evalbot.sandbox.workspace import LiveWorkspace, NewProgram
from evalbot.sandbox.workspace_files import Parcel
from evalbot.spec.project import Project
from evalbot.spec.settings import SandboxMode, SandboxSettings

if TYPE_CHECKING:
    from evalbot.sandbox.docker.engine import Image
    from evalbot.sandbox.docker.service import ServiceContainer

_RUNTIMES: dict[str, Runtime] = {"javascript": "node", "python": "python"}
_EXECUTABLES = {"node": "node", "python": "python3"}
_OTHER: dict[Runtime, Runtime] = {"node": "python", "python": "node"}
# Each version of each app has workers of its own, so those used longest ago have to go.
MOST_IDLE_POOLS = 12


class Sandboxes:
    """Starts nothing until the first job, and leaves nothing behind on exit.

    `workers` bounds each combination of language, image, memory and app. Code that is not
    `trusted` runs in Docker or not at all. Locally, own code uses what is installed in `root`.
    """

    def __init__(
        self,
        mode: SandboxMode,
        *,
        environ: Mapping[str, str],
        notify: Callable[[str], None],
        trusted: bool = True,
        workers: int = 16,
        root: Path | None = None,
    ) -> None:
        self.backend: Backend | None = None
        self._place = Placement(mode, environ, notify, trusted, root)
        self._environ = environ
        self._workers = workers
        self._pools: dict[Hashable, Pool] = {}
        self._cores = Cores()
        self._services = ServiceStarter(self._place, self._cores)
        self._endings: list[asyncio.Task[Any]] = []
        self._room_for_workspaces = asyncio.Semaphore(workers)
        self._copies = Copies(self._place)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._place.closed.set()
        self._endings += [task for pool in self._pools.values() for task in pool.close()]
        try:
            await _outlast_cancellation([*self._place.attempts.cancel(), *self._endings])
        finally:
            await _outlast_cancellation([asyncio.create_task(self._copies.close())])

    async def run(
        self,
        job: CodeJob,
        settings: SandboxSettings,
        host: Host | None = None,
        project: Project | None = None,
    ) -> JobResult:
        """Runs inline code. `project` supplies `sandbox.setup` and its files."""
        runtime = _RUNTIMES[job.language]
        memory, execution = settings.memory_bytes, partial(InlineExecution, job, host)
        place = await self._place.for_inline_code(job.language, runtime, settings, project)
        if not isinstance(place, LocalRuntime):
            start = partial(program, runtime, _EXECUTABLES[runtime], memory=memory, contained=True)
            return await self._in_docker(place, start, memory, runtime, execution)
        runtime, executable, readable = place
        start = partial(
            program, runtime, executable, memory=memory, contained=False, readable=readable
        )
        return await self._run((runtime, memory), lambda: partial(LocalWorker, start), execution)

    async def run_app(self, job: AppJob, project: Project, host: AppHost) -> JobResult:
        """Runs own code, in a copy of the project's files."""
        app, settings = job.app, project.settings.sandbox
        runtime = _RUNTIMES.get(app.language) or runtime_for_commands(settings)
        image = await self._place.image(runtime, settings, project)
        files, image = await self._copies.of(project, image, far=job.far)
        target_file(app, files)  # Raised later, a missing file would read as a worker's fault.
        kind, execution = (
            (app, files, job.now is None),
            partial(execution_of, job, host, bool(image), cores=self._cores),
        )
        if not image:
            around = await self._place.local_surroundings()
            start = partial(app_program, app, files, around, "python", sys.executable)
            return await self._run(kind, lambda: partial(LocalWorker, start), execution)

        async def under(runtime: Runtime) -> JobResult:
            around = self._place.containers.surroundings(image)
            start = partial(app_program, app, files, around, runtime, _EXECUTABLES[runtime])
            memory = settings.memory_bytes
            return await self._in_docker(image, start, memory, (kind, runtime), execution)

        try:
            return await under(runtime)
        except NoRuntime:
            if app.language != "command":
                raise
            return await under(_OTHER[runtime])

    @asynccontextmanager
    async def workspace(
        self,
        project: Project,
        apps: Collection[str],
        hidden: frozenset[str],
        start: Callable[[], Parcel],
    ) -> AsyncIterator[LiveWorkspace]:
        """A worker for one replay. `apps` are the kinds of own code that will run there."""
        settings = project.settings.sandbox
        wanted = [_RUNTIMES[kind] for kind in ("python", "javascript") if kind in apps]
        runtime = wanted[0] if wanted else runtime_for_commands(settings)
        image = await self._place.image(runtime, settings, project)
        files = PackedApp("", {})
        if apps:
            files, image = await self._copies.of(project, image, hidden)
        has_services = bool(apps and settings.services)
        if has_services and not image:
            raise CannotEvaluate("`sandbox.services` need Docker: leave out `--sandbox local`")
        services: list[ServiceContainer] = []
        runtimes = [runtime, _OTHER[runtime]] if image and "python" not in apps else [runtime]
        async with self._room_for_workspaces:
            for runtime in runtimes:
                live = await self._new_workspace(files, image, runtime, settings.memory_bytes)
                try:
                    try:
                        await live.put(start())
                    except NoRuntime:
                        if runtime == runtimes[-1]:
                            raise
                        continue
                    if self.backend != "local":
                        self.backend = "docker" if image else "local"
                    if has_services:
                        await self._services.start(project, live, services)
                    yield live
                    await require_running(project, services)
                    return
                finally:
                    # Whatever interrupts this wait, the run's end waits for them too.
                    endings = [*live.close(), *(asyncio.create_task(s.close()) for s in services)]
                    self._endings += endings
                    if endings:
                        await asyncio.wait(endings)

    async def _new_workspace(
        self, files: PackedApp, image: "Image | None", runtime: Runtime, memory: int
    ) -> LiveWorkspace:
        self._place.refuse_if_closed()

        def workers(start: NewProgram) -> Callable[[], Worker]:
            if image:
                return self._place.containers.workers(image, start(CONTAINER_SCRATCH), memory)
            return partial(LocalWorker, start)

        if image:
            around = self._place.containers.surroundings(image)
            return LiveWorkspace(files, around, runtime, _EXECUTABLES[runtime], workers)
        return LiveWorkspace(
            files, await self._place.local_surroundings(), "python", sys.executable, workers
        )

    async def _in_docker(
        self,
        image: "Image",
        start: Callable[[list[str]], Program],
        memory: int,
        kind: Hashable,
        execution: Callable[[], RunningJob],
    ) -> JobResult:
        def workers() -> Callable[[], Worker]:
            return self._place.containers.workers(image, start(CONTAINER_SCRATCH), memory)

        return await self._run((kind, image, memory), workers, execution, "docker")

    async def _run(
        self,
        kind: Hashable,
        workers: Callable[[], Callable[[], Worker]],
        execution: Callable[[], RunningJob],
        backend: Backend = "local",
    ) -> JobResult:
        self._place.refuse_if_closed()
        pool = self._pools.pop(kind, None) or Pool(workers(), self._workers)
        for old in [key for key, other in self._pools.items() if other.is_idle][:-MOST_IDLE_POOLS]:
            self._endings += self._pools.pop(old).close()
        self._pools[kind] = pool
        result = await pool.run(execution)
        if self.backend != "local":
            self.backend = backend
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
