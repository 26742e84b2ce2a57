"""One replay's workspace: a worker of its own, whose files last from one job to the next."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass

from evalbot.errors import Unavailable
from evalbot.sandbox.own_code.execution import AppExecution
from evalbot.sandbox.own_code.files import PackedApp
from evalbot.sandbox.own_code.program import (
    Surroundings,
    launch_of,
    shell_environment,
    workspace_program,
)
from evalbot.sandbox.own_code.server import execution_of
from evalbot.sandbox.pool import Pool
from evalbot.sandbox.programs import Program, Runtime
from evalbot.sandbox.protocol import App, AppHost, AppJob, HttpRequest, HttpResponse, JobResult
from evalbot.sandbox.worker import Worker
from evalbot.sandbox.workspace_files import Parcel
from evalbot.values import JsonObject

NewProgram = Callable[[list[str]], Program]

# Of a command's output, this much of the start and as much of the end are kept.
KEPT_CHARS = 8000
COPY_SECONDS = 60.0
_SHELL = App("command", "")
# All that it prints goes where the worker keeps only the start and the end.
_IN_WORKSPACE = 'exec >&2 && cd "$1" && exec /bin/sh -c "$2"'


@dataclass(frozen=True)
class Ran:
    # A status, or a signal's name; None if it ran out of time.
    exit: int | str | None
    output: str


class _NoGateway:
    """Only own code may reach a model from a workspace."""

    async def serve(self, request: HttpRequest) -> HttpResponse:
        return HttpResponse(404, {}, b"")


class LiveWorkspace:
    def __init__(
        self,
        files: PackedApp,
        around: Surroundings,
        runtime: Runtime,
        executable: str,
        workers: Callable[[NewProgram], Callable[[], Worker]],
    ) -> None:
        self._files = files
        self._around = around
        # Known once the worker is launched.
        self._root = ""

        def program(scratch: list[str]) -> Program:
            self._root = scratch[0]
            return workspace_program(files, around, runtime, executable, scratch)

        def new_worker() -> Worker:
            self.worker = workers(program)()
            return self.worker

        self._pool = Pool(new_worker, limit=1)
        self._turn = asyncio.Lock()
        self._jobs: set[asyncio.Task[JobResult]] = set()
        self._is_lost = False

    @property
    def folder(self) -> str:
        return f"{self._root}/workspace"

    @property
    def app_folder(self) -> str:
        return f"{self._root}/app"

    def close(self) -> list[asyncio.Task[None] | asyncio.Task[JobResult]]:
        """The worker is gone when the tasks returned are done."""
        for job in self._jobs:
            job.cancel()
        return [*self._jobs, *self._pool.close()]

    async def put(self, parcel: Parcel) -> None:
        """Replaces whatever is in the way, and reads the files back."""
        entries = [[place, *entry] for place, entry in parcel.entries.items()]
        result = await self._run(self._job(COPY_SECONDS), _NoGateway(), {"put": entries})
        if result.status != "returned":
            raise Unavailable(f"files could not be copied into the workspace: {result.error}")
        if result.value != parcel.digest:
            raise Unavailable(
                "the workspace's copy does not match its digest: were its files edited meanwhile?"
            )

    async def shell(self, line: str, seconds: float) -> Ran:
        result = await self.script(_IN_WORKSPACE, [self.folder, line], "", seconds)
        ending, output = result.value if isinstance(result.value, dict) else {}, result.logs
        if len(output) > 2 * KEPT_CHARS:
            output = f"{output[:KEPT_CHARS]}\n[… output left out …]\n{ending.get('stderr', '')}"
        if result.status == "threw":
            return Ran(result.error, output)
        return Ran(ending.get("exit"), output)

    async def script(self, text: str, args: list[str], stdin: str, seconds: float) -> JobResult:
        """Its value is a command's."""
        launch = {
            "kind": "command",
            "command": ["/bin/sh", "-c", text, "sh", *args],
            "cwd": "/",
            "env": shell_environment(self._around, self._root),
            "addresses": {},
            "tail": KEPT_CHARS,
        }
        order = {"launch": launch, "env": {}, "stdin": stdin}
        return await self._run(self._job(seconds), _NoGateway(), order)

    async def run_app(self, job: AppJob, host: AppHost, *, from_here: bool) -> JobResult:
        """`from_here` makes the workspace its working folder, in place of the app's."""
        launch = launch_of(job.app, self._files, self._around, self._root)
        launch["env"]["EVALBOT_WORKSPACE"] = self.folder
        if from_here:
            launch["cwd"] = self.folder
        return await self._run(job, host, {"launch": launch})

    def _job(self, timeout: float) -> AppJob:
        return AppJob(_SHELL, None, timeout, math.inf)

    async def _run(self, job: AppJob, host: AppHost, order: JsonObject) -> JobResult:
        execution = execution_of(job, host, self._around.contained, order)
        await self._turn.acquire()
        # A step's time may run out during a job, and the worker has to be heard out for the check.
        task = asyncio.create_task(self._attempt(execution))
        self._jobs.add(task)
        task.add_done_callback(self._end_turn)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            execution.abandon()
            raise

    async def _attempt(self, execution: AppExecution) -> JobResult:
        def on_the_same_worker() -> AppExecution:
            """The pool would try again on a new one, which has none of the files."""
            if self._is_lost:
                raise Unavailable("the workspace's worker was lost; try again")
            self._is_lost = True
            return execution

        try:
            return await self._pool.run(on_the_same_worker)
        finally:
            self._is_lost &= not execution.worker_is_clean

    def _end_turn(self, task: asyncio.Task[JobResult]) -> None:
        self._jobs.discard(task)
        self._turn.release()
        if not task.cancelled():
            # Nobody waits for an abandoned job, and its error would be logged.
            task.exception()
