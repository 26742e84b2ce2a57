"""Which steps the checks of an eval could have noticed, in one replay."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evalbot.engine.sample import Sample
from evalbot.matching.names import names_tool
from evalbot.plan.reads import code_check_reads, condition_reads, rubric_reads, steps_under_test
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


def reach_of(case: Case, workflow: Workflow, sample: Sample) -> Reach:
    if not sample.steps_run:
        return Reach(frozenset(), frozenset(), frozenset())
    sources = set((rubric_reads(case) | code_check_reads(case)).among("steps", workflow.steps))
    noticed: set[str] = set()
    callers = set(sample.steps_run) if case.spec.check else set()
    replayed = steps_under_test(case, workflow)
    for check in case.spec.expect:
        noticed.update(check.mentions.steps)
        seen_to_call = _callers_seen_by(check, replayed, workflow, sample)
        callers.update(key for key in seen_to_call if check.step in (key, None))
        if check.mentions.output and check.step:
            sources.add(check.step)
        elif check.mentions.output:
            # The output is that of the last step that ran, so a later one would have replaced it.
            keys = list(workflow.steps)
            sources.update(set(keys[keys.index(sample.steps_run[-1]) :]).intersection(replayed))
    sources |= callers
    ran = set(sample.steps_run)
    if case.spec.step is not None:
        return Reach(frozenset(sources & ran), frozenset(), frozenset(callers))

    # A fixture, or a step that was skipped, passes nothing on; what decided that still counts.
    seen: set[str] = set()
    noticed = (noticed | sources) & workflow.steps.keys()
    sources.update(key for step in noticed for key in _deciders(step, workflow))
    while pending := (sources & ran) - seen:
        seen |= pending
        for key in pending:
            read = workflow.steps[key].reads().among("steps", workflow.upstream_of(key))
            noticed.update(read)
            sources.update(read)
            sources.update(other for step in (key, *read) for other in _deciders(step, workflow))
    noticed.update([other for key in noticed for other in workflow.ancestors_of(key)])
    return Reach(frozenset(seen), frozenset(noticed | seen), frozenset(callers))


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
            has_called = any(event.call and event.step == key for event in sample.trace)
            if mentions.wants_no_call or has_called:
                yield key


def _names_any(patterns: Iterable[str], tools: list[str]) -> bool:
    return any(names_tool(pattern, tool) for pattern in patterns for tool in tools)


def _deciders(key: str, workflow: Workflow) -> list[str]:
    """The steps whose output decides whether this one runs."""
    read = condition_reads(workflow.steps[key]).among("steps", workflow.upstream_of(key))
    return [*read, *workflow.deciders_of(key)]
