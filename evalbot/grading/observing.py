"""Reads what checks are given out of a replay."""

from collections.abc import Iterator
from contextlib import suppress

from evalbot import templates
from evalbot.checks.observed import Observed, ReplyOutput
from evalbot.errors import StepFailed
from evalbot.matching.names import names_tool
from evalbot.models.reply_text import json_in
from evalbot.n8n.steps import NodeStep
from evalbot.plan.reads import condition_reads
from evalbot.replay.context import Replay
from evalbot.replay.steps import load_artifacts
from evalbot.spec.step import Step
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, same


def observe(replay: Replay, *, is_recorded: bool) -> Observed:
    """In a recorded run every step really ran, so no fixture stands in for one."""
    spec, workflow = replay.eval.spec, replay.project.workflows[replay.eval.workflow]
    last = replay.steps_run[-1] if replay.steps_run else spec.step
    patterns = [pattern for check in spec.expect for pattern in check.mentions.tools]
    steps = list(replay.steps_run)
    names_steps = any(check.mentions.steps for check in spec.expect)
    may_have_fixtures = spec.step is None and not is_recorded
    if may_have_fixtures and (names_steps or (patterns and workflow.is_own_format)):
        steps = _reached(replay, workflow)
    usage = {"cost_usd": replay.session.full_cost_usd, "seconds": replay.seconds}
    return Observed(
        output=replay.output,
        reply=reply_in(replay.output, workflow.steps.get(last or ""), bool(spec.scenario)),
        failure=str(replay.failure) if replay.failure else None,
        hit_a_limit=replay.hit_a_limit,
        usage=replay.session.usage.model_copy(update=usage),
        steps=steps,
        known_steps=[spec.step] if spec.step else list(workflow.steps),
        calls=replay.calls,
        names=replay.broker.names.match,
        unseen_tools=[pattern for pattern in patterns if _is_unseen(pattern, replay, workflow)],
        skipped_calls=dict(_skipped_calls(steps, replay, workflow)),
        expected_errors=[
            (pattern, check.given["error"])
            for check in spec.expect
            if "error" in check.given
            for pattern in check.mentions.tools
        ],
    )


def reply_in(output: Json, step: Step | None, is_conversation: bool = False) -> ReplyOutput | None:
    """None where the output is the step's own, even if that has a `text` too."""
    if not (isinstance(output, dict) and isinstance(text := output.get("text"), str)):
        return None
    if is_conversation:
        return ReplyOutput(text, json_in(text))
    if step is None or "data" not in output:
        return None
    if step.inline_code:
        # Inline code may return what `models.generate` gave it.
        is_reply = same(output, {"text": text, "data": json_in(text)})
    else:
        is_reply = step.traits.gives != "value"
    return ReplyOutput(text, output["data"]) if is_reply else None


def _is_unseen(pattern: str, replay: Replay, workflow: Workflow) -> bool:
    """Own code can call any function unseen, so finding no call may mean nothing."""
    if not replay.ran_own_code or replay.broker.names.sees(pattern):
        return False
    tools = [call.tool for call in replay.calls]
    for key in replay.steps_run:
        tools += workflow.steps[key].reads().named("tools")
    return not any(names_tool(pattern, tool) for tool in tools)


def _reached(replay: Replay, workflow: Workflow) -> list[str]:
    """The steps that ran, and those that would have run but for their fixtures."""
    reached: list[str] = []
    for key, step in workflow.steps.items():
        has_fixture = key in replay.eval.spec.steps
        if key in replay.steps_run or (has_fixture and _is_reached(key, step, reached, replay)):
            reached.append(key)
        if replay.failure and [key] == replay.steps_run[-1:]:
            break
    return reached


def _is_reached(key: str, step: Step, earlier: list[str], replay: Replay) -> bool:
    fixtures = replay.eval.spec.steps
    if isinstance(step, NodeStep):
        from evalbot.n8n.replay.items import Flow

        flow = Flow.of(replay)
        if not fixtures.keys().isdisjoint(set(flow.graph.ancestors(key)) - {key}):
            return any(b.wire and b.wire.source in earlier for b in flow.batches(step.node))
    elif step.condition:
        load_artifacts(condition_reads(step), replay.project, replay.variables)
        # A step with a fixture need not be given what its `if` reads.
        with suppress(StepFailed, templates.MissingField):
            return templates.is_true(step.condition, replay.variables)
    return fixtures[key].status != "skipped"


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
