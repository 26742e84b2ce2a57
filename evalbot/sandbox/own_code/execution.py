"""A job of own code: its import, and its requests to the gateway."""

import dataclasses
import math
import time
from collections.abc import Callable

from evalbot.errors import CannotEvaluate, StepFailed
from evalbot.sandbox import wire
from evalbot.sandbox.execution import Hopeless, RunningJob
from evalbot.sandbox.own_code.cores import Cores
from evalbot.sandbox.protocol import AppHost, AppJob, HttpRequest, JobResult
from evalbot.sandbox.worker import Worker
from evalbot.values import Json, JsonObject, to_json
from evalbot.wording import shorten


class AppExecution(RunningJob):
    def __init__(
        self,
        job: AppJob,
        host: AppHost,
        contained: bool,
        more: JsonObject | None = None,
        cores: Cores | None = None,
    ) -> None:
        """`more` is what a workspace adds to the order."""
        order = wire.encode("job", _order(job) | (more or {}))
        super().__init__(order, job.app.language, job.timeout)
        self._job = job
        self._host = host
        self._contained = contained
        self._loading_since: float | None = None
        self._first_call_at: float | None = None
        self._cores = cores
        self._free_core: Callable[[], None] = lambda: None

    @property
    def is_slow(self) -> bool:
        """More workers would only import side by side."""
        if self._started_at == math.inf or (self._cores and self._cores.are_busy):
            return False
        if self._first_call_at is None:
            return super().is_slow
        return time.monotonic() - self._first_call_at > self._worker.import_seconds / 4

    async def run(self, worker: Worker) -> JobResult:
        """It has a core to itself until its first call, and waits for one off the clock."""
        if not self._cores:
            return await super().run(worker)
        async with self._cores.take(at_most=self._job.timeout / 4) as self._free_core:
            return await super().run(worker)

    async def _answer_line(self, number: int, method: str, args: list[Json]) -> bytes:
        if self._first_call_at is None:
            self._first_call_at = time.monotonic()
            self._free_core()
            # Many an app imports its provider only once it is called.
            self._note_import()
        match method, args:
            case "http", [str(verb), str(path), dict(headers), str(body)]:
                response = await self._host.serve(HttpRequest(verb, path, headers, body))
                return wire.encode("answer", {"id": number, "value": dataclasses.asdict(response)})
        raise StepFailed("the code wrote to a file descriptor that belongs to the sandbox")

    def _takes(self, kind: str, body: Json) -> bool:
        match kind, body:
            case "loading", _ if not self._taken:
                self._loading_since = time.monotonic()
                self._allow(self._job.import_timeout)
            case "started", _:
                self._note_import()
                return False
            case "result", {"missing": str(package)}:
                self._stop(CannotEvaluate(_not_installed(shorten(package, 100), self._contained)))
            case "result", {"cannot": str(reason)}:
                self._stop(CannotEvaluate(shorten(reason, 1000)))
            case _:
                return False
        return True

    def _note_import(self) -> None:
        if self._loading_since:
            seconds = time.monotonic() - self._loading_since
            self._worker.import_seconds = max(self._worker.import_seconds, seconds)

    def _time_is_up(self) -> None:
        if self._started_at < math.inf:
            return super()._time_is_up()
        limit = f"{self._job.import_timeout:g} s"
        return self._stop(Hopeless(f"importing it took over {limit}; `sandbox.timeout` sets more"))


def _order(job: AppJob) -> JsonObject:
    # NumPy takes no larger seed.
    env = {"EVALBOT_SEED": str(job.seed % 2**32)}
    if job.now:
        env["EVALBOT_NOW"] = str(wire.timestamp(job.now))
    if job.app.language == "python":
        return {"env": env, "arguments": job.arguments}
    return {"env": env, "stdin": "" if job.arguments is None else to_json(job.arguments) + "\n"}


def _not_installed(package: str, contained: bool) -> str:
    remedy = "install it with `sandbox.setup` in evalbot.yaml"
    if not contained:
        remedy = "install it here, or with `sandbox.setup`, which runs only in Docker"
    return f"the app imports `{package}`, which is not installed: {remedy}"
