"""Finds the evals that show each part of a change to work."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from evalbot.engine.evaluator import Compared
from evalbot.engine.gate import ALL_SPARED
from evalbot.engine.reach import Reach, reach_of
from evalbot.engine.sample import Sample
from evalbot.plan.parts import Part
from evalbot.results import Difference, Evidence
from evalbot.spec.evals import Case
from evalbot.spec.project import Project

_NO_PASS = {
    "already_failing": "its evals fail on the base too, so none of them tests the change",
    "flaky": "its evals are flaky, and none of them passed",
    "ignored": "its evals fail, and are ignored",
}


def evidence_for(
    parts: Iterable[Part],
    cases: Sequence[Case],
    compared: Mapping[str, Compared],
    head: Project,
    spared: Sequence[Case] = (),
    behaviour: Sequence[Difference] = (),
) -> list[Evidence]:
    """The evidence for each part of a change.

    `cases` are all the runnable ones, and `compared` has those that were replayed here. The
    `spared` need no replay, as the change misses their footprints.
    """
    by_step: defaultdict[tuple[str, str | None], list[Case]] = defaultdict(list)
    for case in cases:
        by_step[case.workflow, case.spec.step].append(case)
    reaches: dict[str, list[tuple[Sample, Reach]]] = {}

    def passes_of(case: Case) -> list[tuple[Sample, Reach]]:
        if case.key not in reaches:
            workflow = head.workflows[case.workflow]
            passes = (s for s in compared[case.key].head if s.outcome == "passed")
            reaches[case.key] = [(s, reach_of(case, workflow, s)) for s in passes]
        return reaches[case.key]

    parts = list(parts)
    # These are uncovered as it is, and no `with` would help.
    unreplayed = {(part.workflow, part.step) for part in parts if part.kind == "unreplayed"}
    # By eval and step, where the sides sent other things and both pass: no check tells them apart.
    unnoticed = {
        (key, row.step)
        for row in behaviour
        if row.what == "tool_calls" or (row.what, row.about) == ("output", "runs")
        if (row.workflow, row.step) not in unreplayed
        for key in row.evals
        if compared[key].base[0].outcome == "passed"
    }

    found = []
    for part in parts:
        nearby = by_step[part.workflow, part.step] + by_step[part.workflow, None]
        candidates = [case for case in nearby if _could_show(case, part)]
        step = head.workflows[part.workflow].steps.get(part.step)
        is_a_call = step is not None and step.traits.tool is not None
        shown_by: set[str] = set()
        why = None
        for case in candidates:
            if case.id in shown_by or case.key not in compared:
                continue
            result = compared[case.key].result
            is_unnoticed = (case.key, part.step) in unnoticed
            if result.outcome != "passed":
                why = why or _NO_PASS.get(result.verdict or "")
            elif any(_shows(part, is_a_call, is_unnoticed, *seen) for seen in passes_of(case)):
                shown_by.add(case.id)
            else:
                why = _why_blind(part, is_a_call, *passes_of(case)[0]) or why
        own = (
            e for e in spared if e.workflow == part.workflow and e.spec.step in (part.step, None)
        )
        if not candidates and any(_could_show(case, part) for case in own):
            why = ALL_SPARED
        found.append(
            Evidence(
                workflow=part.workflow,
                step=part.step,
                kind=part.kind,
                name=part.name,
                evals=sorted({case.id for case in candidates}),
                shown_by=sorted(shown_by),
                why=None if shown_by else why,
            )
        )
    return found


def _could_show(case: Case, part: Part) -> bool:
    spec = case.spec
    if part.kind in ("lock", "removal", "unreplayed"):
        return False
    if part.kind == "wire":
        return spec.step is None
    if spec.step is None and part.step in spec.steps:
        return False
    match part.kind:
        case "if" | "order":
            return spec.step is None
        case "input":
            return part.name not in spec.inputs
        case "artifact":
            return part.name not in spec.artifacts
    return True


def _shows(part: Part, is_a_call: bool, is_unnoticed: bool, sample: Sample, reach: Reach) -> bool:
    """`is_a_call` is for a `tool` step, whose output is a stub's unless the call was sent."""
    if sample.unanswered:
        return False
    calls = (event.call for event in sample.trace if event.step == part.step)
    sent = {call.tool for call in calls if call and call.source in ("live", "sandbox")}
    match part.kind:
        case "wire":
            return part.outlet in sample.outlets_used and part.step in reach.noticed
        case "if":
            return part.step in reach.noticed
        case "input" | "artifact" if part.step not in sample.steps_run:
            # Only its `if` can have read it.
            return part.step in reach.noticed
        case "request" if part.name not in sent:
            return False
        case "helper" if part.name not in sample.helpers_used:
            return False
    if (
        is_a_call
        and not sent
        and part.step not in (reach.graded if is_unnoticed else reach.callers)
    ):
        return False
    return part.step in reach.seen


def _why_blind(part: Part, is_a_call: bool, sample: Sample, reach: Reach) -> str | None:
    """Of an eval that passed. None where it did not even get to that part."""
    if sample.unanswered:
        return f"its evals pass without an answer from the model: {sample.unanswered}"
    if part.kind in ("wire", "if", "request", "helper") or part.step not in sample.steps_run:
        return None
    if is_a_call and part.step in reach.callers:
        return "its evals pass with the old call as with the new; add what changed to `with`"
    if is_a_call:
        return "its evals pass, but none looks at its call; add `called` and `with`"
    return "its evals pass, but none has a check that could see its output or calls"
