"""What evalbot tells a worker: a job, and the host's answers to its calls."""

from datetime import UTC

from evalbot.sandbox import wire
from evalbot.sandbox.protocol import CallFailed, Host, Job
from evalbot.values import Json

_USAGE = {
    "tools.call": "tools.call(name, args) takes the tool's name as a string",
    "models.generate": "models.generate(prompt, options) takes a string and a mapping",
    "score": "score(name, value, comment) takes its name and comment as strings",
}


def job_line(job: Job, *, has_host: bool) -> bytes:
    now = job.now and job.now.replace(tzinfo=job.now.tzinfo or UTC).timestamp()
    body = {
        "code": job.code,
        "variables": job.variables,
        "absent": job.absent_steps,
        "now": now,
        # JavaScript would round a larger number.
        "seed": job.seed % 2**53,
        "has_host": has_host,
    }
    return wire.encode("job", body)


async def answer_line(host: Host | None, number: int, method: str, args: list[Json]) -> bytes:
    try:
        return wire.encode("answer", {"id": number, "value": await _ask(host, method, args)})
    except CallFailed as failure:
        return wire.encode("answer", {"id": number, "error": str(failure)})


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
