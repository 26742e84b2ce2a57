"""Shares samples, and the chance of a false alarm, among the evals that a change selects."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from evalbot.checks.kind import Need
from evalbot.engine.evidence import Effort
from evalbot.plan.reads import steps_under_test
from evalbot.spec.evals import Case
from evalbot.spec.project import Project

if TYPE_CHECKING:
    from evalbot.plan.selection import Selected

# For all evals together, and for all steps' pooled samples together.
LEVEL = 0.015
POOLED_LEVEL = 0.005
# In a step with more evals than this, their first samples together are likely to show a drop.
FEW = 6
# What the evals of the other steps share, and the most that one of them gets.
FIRST_SAMPLES, MOST_FIRST_SAMPLES = 12, 4


def efforts(steps: Mapping[str, Hashable]) -> dict[str, Effort]:
    """For evals whose results may be luck, given the step of each."""
    sizes = Counter(steps.values())
    few = sum(size for size in sizes.values() if size <= FEW)
    pools = sum(size > 1 for size in sizes.values())
    first = min(max(FIRST_SAMPLES // (few or 1), 1), MOST_FIRST_SAMPLES)
    return {
        key: Effort(
            level=LEVEL / len(steps),
            pooled_level=POOLED_LEVEL / (pools or 1),
            first_samples=first if sizes[step] <= FEW else 1,
        )
        for key, step in steps.items()
    }


def efforts_for(selection: Sequence["Selected"], head: Project) -> dict[str, Effort]:
    """By eval. `selection` is that of all shards, so that each decides as one job would."""
    compared = (s.eval for s in selection if s.is_runnable and s.step_changed and s.on_base)
    return efforts(
        {
            case.key: (case.workflow, case.spec.step)
            for case in compared
            if (case.must_pass or not case.is_measured) and _may_be_luck(case, head)
        }
    )


def first_samples(case: Case, effort: Effort | None, repeat: int | None) -> int:
    """An eval or a command that says how many to take gets no more."""
    if repeat or case.spec.repeat or case.spec.min_pass_rate or not effort:
        return repeat or case.spec.samples
    return effort.first_samples


def _may_be_luck(case: Case, project: Project) -> bool:
    workflow = project.workflows[case.workflow]
    steps = (workflow.steps[key] for key in steps_under_test(case, workflow))
    return Need.MODEL in case.spec.needs or any(s.traits.app or s.may_ask_a_model() for s in steps)
