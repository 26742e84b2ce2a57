"""Runs an eval's step, or each step of its workflow that has no fixture."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from evalbot.errors import CannotEvaluate, StepFailed, TimedOut, Unavailable
from evalbot.plan.paths import Reads
from evalbot.plan.reads import condition_reads, step_reads, steps_under_test
from evalbot.replay import agent, code, llm, own_code, tool
from evalbot.replay.context import Replay
from evalbot.replay.conversation.dialogue import Dialogue
from evalbot.replay.missing import blame
from evalbot.replay.n8n import nodes
from evalbot.spec import templates
from evalbot.spec.n8n.steps import NodeStep
from evalbot.spec.project import Project
from evalbot.spec.workflow import AppStep, Step, is_own_code
from evalbot.values import Json, JsonObject

KINDS: dict[str, Callable[[Any, Replay], Awaitable[Json]]] = {
    "llm": llm.run,
    "agent": agent.run,
    "tool": tool.run,
    "javascript": code.run,
    "python": code.run,
}


async def run_steps(replay: Replay) -> None:
    """A step's failure is noted in the replay. `Stale` and `CannotEvaluate` are raised."""
    workflow = replay.project.workflows[replay.eval.workflow]
    whole = replay.eval.spec.step is None
    started = time.perf_counter()
    try:
        for key in steps_under_test(replay.eval, workflow):
            try:
                with replay.tracer.during(key):
                    await _run_step(key, workflow.steps[key], replay, heed_condition=whole)
            except StepFailed as failure:
                replay.output = replay.output_so_far
                replay.failure = type(failure)(f"`{key}`: {failure}") if whole else failure
                return
    finally:
        offset = replay.session.seconds_offset - replay.sandbox_seconds
        replay.seconds = max(0.0, time.perf_counter() - started + offset)


def load_artifacts(reads: Reads, project: Project, variables: JsonObject) -> None:
    """Only those that may be read, since the folder can hold large or binary files too."""
    if not reads.touches("artifacts"):
        return
    for slug in reads.among("artifacts", project.artifact_files):
        try:
            if slug not in variables["artifacts"]:
                variables["artifacts"][slug] = project.artifact(slug)
        except CannotEvaluate:
            if slug in reads.named("artifacts"):
                raise


async def _run_step(key: str, step: Step, replay: Replay, heed_condition: bool) -> None:
    reads = step_reads(step) | condition_reads(step) if heed_condition else step_reads(step)
    load_artifacts(reads, replay.project, replay.variables)
    condition = step.condition if heed_condition else None
    try:
        is_passed_by = (
            heed_condition and isinstance(step, NodeStep) and not nodes.is_due(step, replay)
        )
        if is_passed_by or (condition and not templates.is_true(condition, replay.variables)):
            replay.variables["steps"][key] = {"output": None, "status": "skipped", "error": None}
            return
        replay.steps_run.append(key)
        if replay.person and (scenario := replay.eval.spec.scenario):
            replay.output = await Dialogue(scenario, step, replay, _within_time).hold(replay.person)
        else:
            replay.output = await _within_time(step, replay)
        replay.tracer.gave(replay.output)
    except templates.MissingField as missing:
        raise blame(missing, reads, replay) from None
    replay.variables["steps"][key] = {"output": replay.output, "status": "succeeded", "error": None}


async def _within_time(step: Step, replay: Replay) -> Json:
    # The sandbox keeps its own time, without that of starting it.
    if isinstance(step, NodeStep):
        return await nodes.run(step, replay)
    if is_own_code(step):
        return await own_code.run(step, replay)
    if step.timeout is None or isinstance(step, AppStep):
        return await KINDS[step.kind](step, replay)
    try:
        async with asyncio.timeout(step.timeout):
            return await KINDS[step.kind](step, replay)
    except TimeoutError:
        if replay.session.disturbed:
            raise Unavailable("the model's server was failing when the time ran out") from None
        raise TimedOut(f"it timed out after {step.timeout:g} s") from None
