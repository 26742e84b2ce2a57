"""A job of inline code: what its worker is told, and the host's answers to its calls."""

from dataclasses import replace

from evalbot.errors import CannotEvaluate
from evalbot.sandbox import wire
from evalbot.sandbox.execution import RunningJob
from evalbot.sandbox.local import UNCONFINED
from evalbot.sandbox.protocol import CallFailed, CodeJob, Host, JobResult
from evalbot.sandbox.worker import Worker
from evalbot.values import Json
from evalbot.wording import shorten

_USAGE = {
    "tools.call": "tools.call(name, args) takes the tool's name as a string",
    "models.generate": "models.generate(prompt, options) takes a string and a mapping",
    "score": "score(name, value, comment) takes its name and comment as strings",
}


class InlineExecution(RunningJob):
    def __init__(self, job: CodeJob, host: Host | None) -> None:
        body = {
            "code": job.code,
            "variables": job.variables,
            "absent": job.absent_steps,
            "now": wire.timestamp(job.now),
            # JavaScript would round a larger number.
            "seed": job.seed % 2**53,
            "lossy_json": job.lossy_json,
            "has_host": host is not None,
        }
        super().__init__(wire.encode("job", body), job.language, job.timeout)
        self._job = job
        self._host = host
        self._ran: tuple[int, ...] = ()

    async def run(self, worker: Worker) -> JobResult:
        return replace(await super().run(worker), ran=self._ran)

    async def _reply(self, number: int, method: str, args: list[Json]) -> None:
        try:
            answer = {"value": await _ask(self._host, method, args)}
        except CallFailed as failure:
            answer = {"error": str(failure)}
        self._worker.write(wire.encode("answer", {"id": number, **answer}))

    def _takes(self, kind: str, body: Json) -> bool:
        match kind, body:
            case "call", {"id": int(number), "method": str(method), "args": list(args)}:
                self._begin_call(lambda: self._reply(number, method, args))
            case "absent", str(step) if step in self._job.absent_steps:
                self._absent_read[step] = None
            case "ran", list(numbers):
                self._ran = tuple(number for number in numbers if isinstance(number, int))
            case "unsupported", str(feature):
                remedy = f"start Docker, or install Node and use {UNCONFINED}"
                self._stop(CannotEvaluate(f"QuickJS lacks `{shorten(feature, 50)}`: {remedy}"))
            case _:
                return False
        return True


async def _ask(host: Host | None, method: str, args: list[Json]) -> Json:
    if host is None:
        raise CallFailed("this code can make no calls")
    match method, args:
        case "tools.call", [str(name), arguments]:
            return await host.call_tool(name, {} if arguments is None else arguments)
        case "models.generate", [str(prompt), dict() | None as options]:
            return await host.generate(prompt, options or {})
        case "score", [str(name), value, str() | None as comment]:
            await host.score(name, value, comment)
            return None
    raise CallFailed(_USAGE.get(method, "there is no such call"))
