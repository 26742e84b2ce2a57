"""Runs an eval's step, or each step of its workflow that has no fixture."""

import functools
import importlib
import time
from types import ModuleType

from evalbot import templates
from evalbot.errors import CannotEvaluate, StepFailed, TimedOut
from evalbot.limits import TOO_DEEP, is_too_deep
from evalbot.models.clock import time_limit
from evalbot.n8n.steps import NodeStep
from evalbot.plan.paths import Reads
from evalbot.plan.reads import condition_reads, steps_under_test
from evalbot.replay.context import Replay
from evalbot.replay.missing import blame
from evalbot.spec.project import Project
from evalbot.spec.step import Step
from evalbot.values import Json, JsonObject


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
    reads = step.reads() | condition_reads(step) if heed_condition else step.reads()
    load_artifacts(reads, replay.project, replay.variables)
    condition = step.condition if heed_condition else None
    try:
        is_node = heed_condition and isinstance(step, NodeStep)
        is_passed_by = is_node and not _module(".n8n.replay.nodes").is_due(step, replay)
        if is_passed_by or (condition and not templates.is_true(condition, replay.variables)):
            replay.variables["steps"][key] = {"output": None, "status": "skipped", "error": None}
            return
        replay.steps_run.append(key)
        if replay.person and (scenario := replay.eval.spec.scenario):
            from evalbot.replay.conversation.dialogue import Dialogue

            replay.output = await Dialogue(scenario, step, replay, _within_time).hold(replay.person)
        else:
            replay.output = await _within_time(step, replay)
        if is_too_deep(replay.output):
            raise StepFailed(f"its output is {TOO_DEEP}")
        replay.tracer.gave(replay.output)
    except templates.MissingField as missing:
        raise blame(missing, reads, replay) from None
    replay.variables["steps"][key] = {"output": replay.output, "status": "succeeded", "error": None}


async def _within_time(step: Step, replay: Replay) -> Json:
    # The sandbox keeps its own time, without that of starting it.
    if step.timeout is None or step.traits.in_sandbox:
        return await step.run(replay)
    try:
        async with time_limit(step.timeout, replay.session):
            return await step.run(replay)
    except TimeoutError:
        raise TimedOut(f"it timed out after {step.timeout:g} s") from None


@functools.cache
def _module(name: str) -> ModuleType:
    """A run pays only for importing the kinds that it has."""
    return importlib.import_module(f".{name}", __package__)
