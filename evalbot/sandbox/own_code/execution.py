"""A job of own code: its import, and its requests to the gateway."""

import asyncio
import base64
import dataclasses
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from evalbot.errors import CannotEvaluate
from evalbot.sandbox import wire
from evalbot.sandbox.execution import MAX_CALLS, STOP_SECONDS, Hopeless, RunningJob
from evalbot.sandbox.own_code.cores import Cores
from evalbot.sandbox.own_code.footprints import footprint_of
from evalbot.sandbox.own_code.program import password_of
from evalbot.sandbox.protocol import AppHost, AppJob, HttpRequest, HttpResponse, JobResult
from evalbot.sandbox.worker import Worker
from evalbot.values import Json, JsonObject, to_json
from evalbot.wording import shorten

if TYPE_CHECKING:
    from evalbot.sandbox.own_code.connections import Connection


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
        self._noted: str | None = None
        self._free_core: Callable[[], None] = lambda: None
        self._connections: dict[int, Connection] = {}

    @property
    def is_slow(self) -> bool:
        """More workers would only import side by side."""
        if self._started_at == math.inf or (self._cores and self._cores.are_busy):
            return False
        if self._first_call_at is None:
            return super().is_slow
        return time.monotonic() - self._first_call_at > self._worker.import_seconds / 4

    @property
    def returned_at(self) -> float:
        return min(self._returned_at, self._ran_until if self._result else math.inf)

    async def run(self, worker: Worker) -> JobResult:
        result = await self._run(worker)
        return dataclasses.replace(result, footprint=footprint_of(self._job.app, self._noted))

    async def _run(self, worker: Worker) -> JobResult:
        """It has a core to itself until its first call, and waits for one off the clock."""
        if not self._cores:
            return await super().run(worker)
        async with self._cores.take(at_most=self._job.timeout / 4) as self._free_core:
            return await super().run(worker)

    def tell(self, kind: str, body: Json = None) -> None:
        if not self._ended:
            self._worker.write(wire.encode(kind, body))

    def ask(self, request: HttpRequest) -> asyncio.Task[HttpResponse | None]:
        if self._first_call_at is None:
            self._first_call_at = time.monotonic()
            self._free_core()
            # Many an app imports its provider only once it is called.
            self._note_import()
        return self._begin_call(lambda: self._host.serve(request))

    def report(self, topic: str, message: JsonObject) -> None:
        self.ask(HttpRequest("POST", "", f"/evalbot/{topic}", {}, to_json(message).encode()))

    def unread(self, response: HttpResponse, waited: float) -> None:
        try:
            response.if_unread(waited)
        except CannotEvaluate as error:
            self._stop(error)

    async def _listen(self) -> JsonObject | None:
        try:
            return await super()._listen()
        finally:
            await asyncio.gather(*(each.shut() for each in self._connections.values()))

    def _takes(self, kind: str, body: Json) -> bool:
        match kind, body:
            case "open", [int(number), int(port)] if self._has_room_for(number):
                from evalbot.sandbox.own_code.connections import Connection

                password = password_of(self._contained)
                self._connections[number] = Connection(self, number, port, password)
            case "data", [int(number), str(data)] if number in self._connections:
                try:
                    self._connections[number].receive(base64.b64decode(data))
                except ValueError:
                    return False
            case "close", int(number) if number in self._connections:
                self._connections[number].end()
            case "gone", [int(number), int(taken)] if number in self._connections:
                self._connections[number].gone(taken)
            case "lookup", str(name):
                self.report("lookup", {"host": name})
            case "loading", _ if not self._taken:
                self._loading_since = time.monotonic()
                self._allow(self._job.import_timeout)
            case "started", _:
                self._note_import()
                return False
            case "returned", _ if self._returned_at == math.inf:
                # It waits a little for its background work, which is off the clock.
                self._returned_at = time.monotonic()
                self._allow(self._job.timeout + STOP_SECONDS)
            case "footprint", str(noted):
                self._noted = noted
            case "result", {"missing": str(package)}:
                self._stop(CannotEvaluate(_not_installed(shorten(package, 100), self._contained)))
            case "result", {"cannot": str(reason)}:
                self._stop(CannotEvaluate(shorten(reason, 1000)))
            case _:
                return False
        return True

    def _has_room_for(self, connection: int) -> bool:
        if len(self._connections) >= MAX_CALLS:
            self._fail(f"the code opened over {MAX_CALLS:,} connections")
        return connection not in self._connections and len(self._connections) < MAX_CALLS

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
