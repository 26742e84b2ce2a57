"""A job whose command is a server. A client beside it asks evalbot for each request to make."""

import asyncio
import dataclasses
import json
import time
from collections import defaultdict
from weakref import WeakKeyDictionary

from evalbot.sandbox.execution import Hopeless
from evalbot.sandbox.own_code.cores import Cores
from evalbot.sandbox.own_code.execution import AppExecution
from evalbot.sandbox.protocol import AppHost, AppJob, HttpRequest, HttpResponse, JobResult
from evalbot.sandbox.worker import Worker
from evalbot.values import Json, JsonObject

# Outside containers, servers that have the same port take turns.
_ports: WeakKeyDictionary[object, defaultdict[int | None, asyncio.Lock]] = WeakKeyDictionary()


def execution_of(
    job: AppJob,
    host: AppHost,
    contained: bool,
    more: JsonObject | None = None,
    cores: Cores | None = None,
) -> AppExecution:
    return (ServerExecution if job.client else AppExecution)(job, host, contained, more, cores)


class ServerExecution(AppExecution):
    """Its start has the time of an import, and each request the step's."""

    def __init__(
        self,
        job: AppJob,
        host: AppHost,
        contained: bool,
        more: JsonObject | None,
        cores: Cores | None,
    ) -> None:
        super().__init__(job, self, contained, more, cores)
        self._gateway = host
        self._answered_at = 0.0

    async def run(self, worker: Worker) -> JobResult:
        ports = _ports.setdefault(asyncio.get_running_loop(), defaultdict(asyncio.Lock))
        async with asyncio.Lock() if self._contained else ports[self._job.app.port]:
            result = await super().run(worker)
        if not self._answered_at:
            return result
        return dataclasses.replace(result, seconds=self._answered_at - self._started_at)

    async def serve(self, request: HttpRequest) -> HttpResponse | None:
        if request.origin or request.path != "/evalbot/server":
            return await self._gateway.serve(request)
        assert self._job.client
        self._answered_at = time.monotonic()
        self._started_at = min(self._started_at, self._answered_at)
        wanted = await self._job.client(request.data)
        self._allow(self._job.timeout if wanted else self._job.import_timeout)
        return HttpResponse(200, {}, json.dumps(wanted).encode())

    def _takes(self, kind: str, body: Json) -> bool:
        if kind != "started":
            return super()._takes(kind, body)
        self._allow(self._job.import_timeout)
        return True

    def _time_is_up(self) -> None:
        if self._answered_at:
            return super()._time_is_up()
        what = f"nothing listened on port {self._job.app.port} in {self._job.import_timeout:g} s"
        printed = f". The server printed: {self._logs[-500:].strip()}" if self._logs else ""
        return self._stop(Hopeless(f"{what}: check `port`, or raise `sandbox.timeout`{printed}"))
