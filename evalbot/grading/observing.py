"""Reads what checks are given out of a replay, or out of recorded steps."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec.structs import replace

from evalbot import templates
from evalbot.checks.observed import Observed, ReplyOutput
from evalbot.errors import StepFailed
from evalbot.matching.names import names_tool
from evalbot.matching.requests import HTTP_TOOL
from evalbot.models.reply_text import json_in
from evalbot.plan.reads import condition_reads
from evalbot.replay.context import Replay
from evalbot.replay.runner import load_artifacts
from evalbot.replay.tool_names import ToolNames
from evalbot.results import StepRun, Usage
from evalbot.spec.evals import EvalFile, Fixture
from evalbot.spec.project import Project
from evalbot.spec.step import Step
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, same


def observe(replay: Replay) -> Observed:
    """What happened, also if the replay was cut short."""
    last = replay.workflow.steps[replay.steps_run[-1]] if replay.steps_run else None
    usage = replay.session.usage
    usage.cost_usd = replay.session.full_cost_usd
    usage.seconds = round(sum(run.usage.seconds for run in replay.runs.values()), 4)
    return Observed(
        output=replay.output,
        reply=reply_in(replay.output, last, replay.person is not None),
        failure=str(replay.failure) if replay.failure else None,
        hit_a_limit=replay.hit_a_limit,
        usage=usage,
        runs=replay.runs,
        steps_run=replay.steps_run,
        trace=replay.tracer.events,
        steps=replay.steps_run,
        known_steps=replay.keys if replay.scope == "step" else list(replay.workflow.steps),
        footprints=replay.tracer.footprints,
        calls=replay.calls,
        names=replay.broker.names.match,
        turns=replay.turns,
    )


def with_blind_spots(seen: Observed, replay: Replay, spec: EvalFile) -> Observed:
    """Adds what the eval's checks ask about, and fixtures or own code kept from showing."""
    if replay.scope == "step" and not replay.ran_own_code:
        return seen
    workflow, steps = replay.workflow, replay.steps_run
    patterns = [pattern for check in spec.expect for pattern in check.mentions.tools]
    has_tool_steps = any(step.traits.tool for step in workflow.steps.values())
    names_steps = any(check.mentions.steps for check in spec.expect)
    if replay.scope == "workflow" and (names_steps or (patterns and has_tool_steps)):
        steps = _reached(replay, spec.steps)
    return replace(
        seen,
        steps=steps,
        unseen_tools=[pattern for pattern in patterns if _is_unseen(pattern, replay, workflow)],
        unseen_hosts=replay.unseen_hosts,
        skipped_calls=dict(_skipped_calls(steps, replay, workflow)),
    )


def observe_recorded(runs: Mapping[str, StepRun], workflow: Workflow, project: Project) -> Observed:
    """What checks see of steps that really ran, so that no fixture stands in for one."""
    last = list(runs)[-1]
    failed = next((run for run in runs.values() if run.status == "failed"), None)
    output = None if failed else runs[last].output
    return Observed(
        output=output,
        reply=reply_in(output, workflow.steps.get(last)),
        failure=(failed.error or "it failed") if failed else None,
        usage=sum((run.usage for run in runs.values()), Usage()),
        steps=list(runs),
        known_steps=list(workflow.steps),
        calls=[call for run in runs.values() for call in run.calls],
        names=ToolNames(project.settings.tools, {}).match,
    )


def of_one_step(seen: Observed, run: StepRun, step: Step | None) -> Observed:
    """What a check that names a step sees."""
    own = {"output": run.output, "calls": run.calls, "usage": run.usage}
    return replace(seen, reply=reply_in(run.output, step), failure=None, skipped_calls={}, **own)


def reply_in(output: Json, step: Step | None, is_conversation: bool = False) -> ReplyOutput | None:
    """The reply that an output wraps.

    None where the output is the step's own, even if that has a `text` too.
    """
    if not (isinstance(output, dict) and isinstance(text := output.get("text"), str)):
        return None
    if is_conversation:
        return ReplyOutput(text, json_in(text))
    if step is None or "data" not in output:
        return None
    is_reply = step.traits.gives != "value"
    if not is_reply and step.inline_code:
        # Inline code may return what `models.generate` gave it.
        is_reply = same(output, {"text": text, "data": json_in(text)})
    return ReplyOutput(text, output["data"]) if is_reply else None


def _is_unseen(pattern: str, replay: Replay, workflow: Workflow) -> bool:
    """Own code can call any function unseen, so finding no call may mean nothing."""
    if not replay.ran_own_code or pattern == HTTP_TOOL or replay.broker.names.sees(pattern):
        return False
    tools = [call.tool for call in replay.calls]
    for key in replay.steps_run:
        tools += workflow.steps[key].reads().named("tools")
    return not any(names_tool(pattern, tool) for tool in tools)


def _reached(replay: Replay, fixtures: Mapping[str, Fixture]) -> list[str]:
    """The steps that ran, and those that would have run but for their fixtures."""
    reached: list[str] = []
    for key, step in replay.workflow.steps.items():
        fixture = fixtures.get(key)
        if key in replay.steps_run or (
            fixture and _is_reached(key, step, fixture, reached, replay)
        ):
            reached.append(key)
        if replay.failure and [key] == replay.steps_run[-1:]:
            break
    return reached


def _is_reached(key: str, step: Step, fixture: Fixture, earlier: list[str], replay: Replay) -> bool:
    if (is_fed := replay.workflow.is_fed(key, earlier, replay)) is not None:
        return is_fed
    if step.condition:
        load_artifacts(condition_reads(step), replay.project, replay.variables)
        # A step with a fixture need not be given what its `if` reads.
        with suppress(StepFailed, templates.MissingField):
            return templates.is_true(step.condition, replay.variables)
    return fixture.status != "skipped"


def _skipped_calls(
    reached: list[str], replay: Replay, workflow: Workflow
) -> Iterator[tuple[str, str]]:
    """A fixture before all that ran is the eval's premise, unless an `if` chose its step."""
    for place, key in enumerate(reached):
        step = workflow.steps[key]
        follows_a_run = any(other in replay.steps_run for other in reached[:place])
        has_fixture = key not in replay.steps_run
        if step.traits.tool and has_fixture and (step.condition or follows_a_run):
            yield step.traits.tool, key
