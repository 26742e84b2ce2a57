"""Finds code that no longer gets as far as its model, and passes on what it falls back to."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence

from evalbot.engine.evaluator import Compared, Evaluator
from evalbot.engine.sampler import Subject
from evalbot.plan.reads import steps_under_test
from evalbot.plan.selection import Selected
from evalbot.spec.project import Project

MOST_BASE_REPLAYS = 3
_WHY = "the base asks one, and the head no longer does"


async def without_their_model(
    selection: Sequence[Selected],
    compared: Mapping[str, Compared],
    evaluator: Evaluator,
    base: Project,
) -> dict[str, Compared]:
    """The evals of steps that ask a model on the base alone, with their samples marked so."""
    by_step: defaultdict[tuple[str, str | None], list[Selected]] = defaultdict(list)
    for one in selection:
        if one.step_changed:
            by_step[one.eval.workflow, one.eval.spec.step].append(one)
    found = {}
    for siblings in by_step.values():
        results = {one.eval.key: compared[one.eval.key] for one in siblings}
        if any(sample.asked_a_model for result in results.values() for sample in result.head):
            continue
        passing = [one for one in siblings if results[one.eval.key].result.outcome == "passed"]
        if await _any_asks_on_the_base(passing, evaluator, base):
            for key, result in results.items():
                marked = [dataclasses.replace(sample, unanswered=_WHY) for sample in result.head]
                found[key] = Compared(result.result, marked)
    return found


async def _any_asks_on_the_base(
    selection: list[Selected], evaluator: Evaluator, base: Project
) -> bool:
    for one in [one for one in selection if one.on_base][:MOST_BASE_REPLAYS]:
        assert one.on_base is not None
        workflow = base.workflows[one.on_base.workflow]
        steps = [workflow.steps[key] for key in steps_under_test(one.on_base, workflow)]
        if any(step.reads().touches("models") for step in steps):
            on_base, head = Subject(one.on_base, base), Subject(one.eval, evaluator.head)
            # Asking is all that counts, so nothing is sent.
            sample = await evaluator.sample(on_base, "only", head=head)
            if sample.asked_a_model:
                return True
    return False
