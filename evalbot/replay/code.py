"""Runs a function body in the sandbox, and answers its calls."""

import time
from dataclasses import dataclass, replace

from evalbot.errors import StepFailed, TimedOut
from evalbot.models.conversation import Request
from evalbot.plan.fit import stale
from evalbot.replay.broker import ToolFailed
from evalbot.replay.context import Replay, Stale
from evalbot.replay.counting import counted
from evalbot.replay.llm import ask, output_of
from evalbot.results import Score
from evalbot.results.footprint import Footprint
from evalbot.sandbox.protocol import CallFailed, CodeJob, Host
from evalbot.values import Json, JsonObject


async def run_job(
    job: CodeJob, host: Host, replay: Replay, around: tuple[str, str] = ("", "")
) -> Json:
    """`around` is put before and after the code, and is no part of its footprint."""
    project, began, source = replay.project, time.perf_counter(), job.code
    marked = counted(source) if source and job.language == "javascript" else None
    job = replace(job, code=(marked.code if marked else source).join(around))
    result = await replay.services.sandboxes.run(job, project.settings.sandbox, host, project)
    replay.sandbox_seconds += time.perf_counter() - began - result.seconds
    replay.logs += result.logs
    if lines := marked.lines_of(result.ran) if marked else frozenset(result.ran):
        replay.tracer.touched(Footprint(inline_lines={source: lines}))
    elif source and job.language == "javascript" and not marked:
        replay.tracer.touched(Footprint(unobserved=frozenset({"javascript"})))
    if result.absent_steps_read:
        raise Stale(stale(("steps", key) for key in result.absent_steps_read))
    if result.status == "timed_out":
        raise TimedOut(f"it timed out after {job.timeout:g} s")
    if result.status == "threw":
        raise StepFailed(result.error)
    return result.value


@dataclass(frozen=True)
class CodeHost:
    """What `tools`, `models` and `score` do in the code."""

    replay: Replay

    async def call_tool(self, name: str, args: Json) -> Json:
        try:
            return await self.replay.broker.call(name, args)
        except ToolFailed as error:
            raise CallFailed(str(error)) from None

    async def generate(self, prompt: str, options: JsonObject) -> Json:
        rest = dict(options)
        model, system, schema = (rest.pop(key, None) for key in ("model", "system", "schema"))
        params = rest.pop("params", None) or {}
        wanted = (model, str), (system, str), (schema, dict), (params, dict)
        if not all(value is None or isinstance(value, kind) for value, kind in wanted):
            raise CallFailed("`model` and `system` are text, `schema` and `params` are mappings")
        project = self.replay.project
        request = Request(project.step_model(model), [prompt], system, (), schema, rest | params)
        try:
            return output_of(await ask(request, self.replay))
        except StepFailed as error:
            raise CallFailed(str(error)) from None

    async def score(self, name: str, value: Json, comment: str | None) -> None:
        if not isinstance(value, bool | int | float | str):
            raise CallFailed("a score is a number, a boolean or a text")
        if any(score.name == name for score in self.replay.scores):
            raise CallFailed(f"the score `{name}` was already given")
        self.replay.scores.append(Score(name=name, value=value, comment=comment))
