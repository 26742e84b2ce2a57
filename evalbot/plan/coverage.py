"""Which parts of a change no eval tests."""

from collections.abc import Collection, Iterable, Iterator

from evalbot.plan.selection import Selection
from evalbot.results import Uncovered
from evalbot.spec.evals import Eval


def uncovered(
    selection: Selection, ran: Iterable[tuple[Eval, list[str]]], broken: Collection[str] = ()
) -> Iterator[Uncovered]:
    """`ran` has each runnable eval with the steps that it exercised.

    In the evals whose keys are in `broken`, a step failed on both sides before any check was made.
    """
    in_vain: set[tuple[str, str]] = set()
    exercised: set[tuple[str, str]] = set()
    decided: set[tuple[str, str]] = set()
    for checked, keys in ran:
        if checked.key in broken:
            in_vain.update((checked.workflow, key) for key in keys)
            continue
        exercised.update((checked.workflow, key) for key in keys)
        if checked.spec.step is None and keys:
            conditions = selection.changes[checked.workflow].conditions
            decided.update((checked.workflow, k) for k in conditions if k not in checked.spec.steps)
    for name, changes in selection.changes.items():
        for key, step in changes.steps.items():
            if step.change != "removed" and (name, key) not in exercised:
                why = "no runnable eval replays it"
                if (name, key) in in_vain:
                    why = "its evals break off on the base too, so none of them tests the change"
                yield Uncovered(workflow=name, step=key, why=why)
            elif key in changes.conditions and (name, key) not in decided:
                why = "its `if` changed, and no eval with `scope: workflow` tests that"
                yield Uncovered(workflow=name, step=key, why=why)
