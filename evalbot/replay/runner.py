"""The one loop that runs a workflow: for an eval, `exec`, `fork` and pinned data alike."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from evalbot import templates
from evalbot.errors import CannotEvaluate, StepFailed, TimedOut
from evalbot.limits import TOO_DEEP, is_too_deep
from evalbot.models.clock import time_limit
from evalbot.plan.paths import Reads
from evalbot.plan.reads import condition_reads
from evalbot.replay.chats import HoldsChats
from evalbot.replay.context import Replay, Stale
from evalbot.replay.missing import blame
from evalbot.results import StepRun
from evalbot.spec.project import Project
from evalbot.spec.step import Step
from evalbot.values import Json, JsonObject

if TYPE_CHECKING:
    from evalbot.replay.conversation.person import Person


async def run(replay: Replay, schedule: Iterable[str] | None = None) -> None:
    """Runs each step that the workflow says is next, and notes what it did in `replay.runs`.

    A step's failure is noted in the replay. `Stale` and `CannotEvaluate` are raised.
    """
    async with replay.until_the_end:
        if replay.person and isinstance(replay.workflow, HoldsChats):
            await _chat(replay.person, replay)
        elif replay.person and replay.scope == "workflow":
            raise CannotEvaluate("a `scenario` talks to one `step` of such a workflow, not to all")
        else:
            await _follow(schedule, replay)
    if replay.error:
        raise replay.error


async def _follow(schedule: Iterable[str] | None, replay: Replay) -> Json:
    """Returns what the last step gave in its last pass."""
    output = None
    for key in replay.workflow.schedule(replay) if schedule is None else schedule:
        if replay.scope == "recording":
            replay.start_afresh()
        output = await _take(key, replay)
    return output


async def _chat(person: "Person", replay: Replay) -> None:
    from evalbot.replay.conversation.dialogue import WorkflowDialogue

    dialogue = WorkflowDialogue(person.scenario, replay, lambda: _follow(None, replay))
    try:
        replay.output = await dialogue.hold(person)
    except StepFailed as failure:
        replay.failure, replay.output = failure, replay.output_so_far
    if replay.steps_run and not person.scenario.turns:
        # A model played the person, so the result may vary.
        replay.runs[replay.steps_run[0]].asked_a_model = True


def load_artifacts(reads: Reads, project: Project, variables: JsonObject) -> None:
    """Loads the artifacts that may be read, and not the folder's other, perhaps large, files."""
    if not reads.touches("artifacts"):
        return
    for slug in reads.among("artifacts", project.artifact_files):
        try:
            if slug not in variables["artifacts"]:
                variables["artifacts"][slug] = project.artifact(slug)
        except CannotEvaluate:
            if slug in reads.named("artifacts"):
                raise


async def _take(key: str, replay: Replay) -> Json:
    """Returns the output of this pass alone."""
    calls, events, scores = len(replay.calls), len(replay.tracer.events), len(replay.scores)
    meter, began = replay.session.lap(), _time(replay)
    replay.logs, replay.asked_a_model = "", False
    try:
        with replay.tracer.during(key):
            if not await _run_step(key, replay.workflow.steps[key], replay):
                replay.skip(key)
                return None
    except StepFailed as failure:
        replay.output = replay.output_so_far
        is_whole = replay.scope == "workflow"
        replay.failure = type(failure)(f"`{key}`: {failure}") if is_whole else failure
    except (Stale, CannotEvaluate) as error:
        replay.error = error
    stop, usage = replay.failure or replay.error, meter.usage
    usage.seconds = round(max(0.0, _time(replay) - began), 4)
    run = StepRun(
        output=None if replay.error else replay.output,
        status="failed" if stop else "succeeded",
        error=str(stop) if stop else None,
        calls=replay.calls[calls:],
        usage=usage,
        trace=replay.tracer.events[events:],
        logs=replay.logs,
        scores=replay.scores[scores:],
        asked_a_model=replay.asked_a_model,
    )
    output = run.output
    if earlier := replay.runs.pop(key, None):
        _add_earlier(run, earlier)
        if not stop:
            run.output = replay.output = replay.workflow.joined(key, earlier.output, run.output)
    replay.runs[key] = run
    if not stop:
        replay.variables["steps"][key] = replay.runs[key].as_seen()
    return output


def _add_earlier(run: StepRun, earlier: StepRun) -> None:
    """A step in a loop has one record, of all its passes."""
    for name in ("calls", "usage", "trace", "logs", "scores"):
        setattr(run, name, getattr(earlier, name) + getattr(run, name))
    run.asked_a_model |= earlier.asked_a_model


def _time(replay: Replay) -> float:
    """Seconds as they would pass with no cache, no queue and a sandbox that is ready."""
    return time.perf_counter() + replay.session.seconds_offset - replay.sandbox_seconds


async def _run_step(key: str, step: Step, replay: Replay) -> bool:
    """False if its `if` does not hold."""
    if not _condition_holds(step, replay):
        return False
    reads = step.reads()
    load_artifacts(reads, replay.project, replay.variables)
    replay.steps_run.append(key)
    try:
        async with replay.until_step_ends:
            replay.output = await _perform(step, replay)
    except templates.MissingField as missing:
        raise blame(missing, reads, replay.variables, replay.replayed) from None
    if is_too_deep(replay.output):
        raise StepFailed(f"its output is {TOO_DEEP}")
    replay.tracer.gave(replay.output)
    return True


async def _perform(step: Step, replay: Replay) -> Json:
    if (person := replay.person) and not isinstance(replay.workflow, HoldsChats):
        from evalbot.replay.conversation.dialogue import StepDialogue

        return await StepDialogue(person.scenario, step, replay, _within_time).hold(person)
    return await _within_time(step, replay)


def _condition_holds(step: Step, replay: Replay) -> bool:
    if replay.scope == "step" or not step.condition:
        return True
    reads = condition_reads(step)
    load_artifacts(reads, replay.project, replay.variables)
    try:
        return templates.is_true(step.condition, replay.variables)
    except templates.MissingField as missing:
        if replay.scope == "recording":
            raise StepFailed(f"in its `if`, {missing}") from None
        raise blame(missing, reads, replay.variables, replay.replayed) from None


async def _within_time(step: Step, replay: Replay) -> Json:
    # The sandbox keeps its own time, without that of starting it.
    if step.timeout is None or step.traits.in_sandbox:
        return await step.run(replay)
    try:
        async with time_limit(step.timeout, replay.session):
            return await step.run(replay)
    except TimeoutError:
        raise TimedOut(f"it timed out after {step.timeout:g} s") from None
