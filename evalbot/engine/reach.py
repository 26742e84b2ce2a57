"""Which steps the checks of an eval could have noticed, in one replay."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evalbot.checks.shapes import composed
from evalbot.engine.sample import Sample
from evalbot.matching.names import names_tool
from evalbot.matching.requests import has_arguments
from evalbot.plan.reads import code_check_reads, condition_reads, rubric_reads, steps_under_test
from evalbot.results import ToolCall
from evalbot.spec.checks import Check
from evalbot.spec.evals import Case
from evalbot.spec.workflow import Workflow


@dataclass(frozen=True)
class Reach:
    # The steps that ran, and whose output or calls lead to a check.
    seen: frozenset[str]
    # The steps of which a check could tell whether they ran.
    noticed: frozenset[str]
    # The steps whose calls a check looks at.
    callers: frozenset[str]
    # Those of them whose calls a judge or code reads whole.
    graded: frozenset[str] = frozenset()


def reach_of(case: Case, workflow: Workflow, sample: Sample) -> Reach:
    if not sample.steps_run:
        return Reach(frozenset(), frozenset(), frozenset())
    sources = set((rubric_reads(case) | code_check_reads(case)).among("steps", workflow.steps))
    noticed: set[str] = set()
    callers = set(sample.steps_run) if case.spec.check else set()
    graded = set(callers)
    replayed = steps_under_test(case, workflow)
    for check in case.spec.expect:
        noticed.update(check.mentions.steps)
        seen_to_call = _callers_seen_by(check, replayed, workflow, sample)
        own = {key for key in seen_to_call if check.step in (key, None)}
        callers |= own
        if check.mentions.every_call:
            graded |= own
        if check.mentions.output and check.step:
            sources.add(check.step)
        elif check.mentions.output:
            # The output is that of the last step that ran, so a later one would have replaced it.
            keys = list(workflow.steps)
            sources.update(set(keys[keys.index(sample.steps_run[-1]) :]).intersection(replayed))
    sources |= callers
    ran = set(sample.steps_run)
    if case.spec.step is not None:
        return Reach(frozenset(sources & ran), frozenset(), frozenset(callers), frozenset(graded))

    # A fixture, or a step that was skipped, passes nothing on; what decided that still counts.
    seen: set[str] = set()
    noticed = (noticed | sources) & workflow.steps.keys()
    sources.update(key for step in noticed for key in _deciders(step, workflow))
    while pending := (sources & ran) - seen:
        seen |= pending
        for key in pending:
            read = workflow.steps[key].reads().among("steps", workflow.upstream_of(key))
            noticed.update(read)
            if key not in callers and _is_answered_blindly(key, case, workflow, sample):
                sources.update(other for other in read if key in workflow.holders_of(other))
            else:
                sources.update(read)
            sources.update(other for step in (key, *read) for other in _deciders(step, workflow))
    noticed.update([other for key in noticed for other in workflow.ancestors_of(key)])
    return Reach(frozenset(seen), frozenset(noticed | seen), frozenset(callers), frozenset(graded))


def _is_answered_blindly(key: str, case: Case, workflow: Workflow, sample: Sample) -> bool:
    """Whether the step is a call that would have got the same answer whatever it sent."""
    tool = workflow.steps[key].traits.tool
    calls = [event.call for event in sample.trace if event.call and event.step == key]
    if tool is None or not calls or any(call.source in ("live", "sandbox") for call in calls):
        return False
    stubs = (listed for name, listed in case.spec.stubs.items() if names_tool(name, tool))
    return not any(stub.when for listed in stubs for stub in listed)


def _callers_seen_by(
    check: Check, replayed: Iterable[str], workflow: Workflow, sample: Sample
) -> Iterator[str]:
    """The steps whose calls it looks at, or would if they had run."""
    mentions = check.mentions
    if mentions.every_call:
        yield from (event.step for event in sample.trace if event.call and event.step)
    for key in replayed if mentions.tools else ():
        reads = workflow.steps[key].reads()
        if ("tools",) in reads.paths or _names_any(mentions.tools, reads.named("tools")):
            calls = (event.call for event in sample.trace if event.call and event.step == key)
            if mentions.wants_no_call or any(_has_the_arguments(call, check) for call in calls):
                yield key


def _has_the_arguments(call: ToolCall, check: Check) -> bool:
    """Several steps may call one tool, as all of n8n's HTTP Request nodes do."""
    wanted = check.given.get("with")
    return not wanted or has_arguments(call.tool, composed(call.args), composed(wanted))


def _names_any(patterns: Iterable[str], tools: list[str]) -> bool:
    return any(names_tool(pattern, tool) for pattern in patterns for tool in tools)


def _deciders(key: str, workflow: Workflow) -> list[str]:
    """The steps whose output decides whether this one runs."""
    read = condition_reads(workflow.steps[key]).among("steps", workflow.upstream_of(key))
    return [*read, *workflow.deciders_of(key)]
