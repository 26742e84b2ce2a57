"""Narrows a selection to what the changed files of the app can touch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from evalbot.plan.changes import WorkflowChanges
from evalbot.plan.fingerprint import Fingerprint, step_fingerprint
from evalbot.plan.own_code.dependencies import state_of
from evalbot.plan.own_code.watched import Watched, imported_by
from evalbot.plan.reads import steps_under_test
from evalbot.plan.selection import Selected, Selection
from evalbot.results import StepChange
from evalbot.spec.evals import Case
from evalbot.spec.project import Project

# The changed paths in an eval's footprint; None where it has none to go by.
Touched = Callable[[Case], set[str] | None]


class _ChangedFiles:
    """The changed files that one step's own code might depend on, by what is known of them."""

    def __init__(self, change: StepChange, base: Project, head: Project) -> None:
        (was, old, imported_before), (now, new, imported) = (
            _side_of(change, project) for project in (base, head)
        )
        self.all = set(change.because)
        # These select every eval of the step, whatever it was seen to do.
        self.certain = {*now.files_that_differ(was), *new.new_locks(old)}
        self.certain |= self.all & (new.named | old.named)
        self.assumed = {p for p in self.all if new.is_unresolved or p in new or p in old}
        before, after = state_of(base), state_of(head)
        reached = self.all & (imported | imported_before)
        self.imported = {path for path in reached if before.blocks(path) != after.blocks(path)}


def _side_of(change: StepChange, project: Project) -> tuple[Fingerprint, Watched, set[str]]:
    """The step's fingerprint without the app's files, those that it watches, and its imports."""
    workflow = project.workflows[change.workflow]
    step = workflow.steps[change.step]
    whole, entry = step_fingerprint(step, workflow, project), step.traits.app
    assert whole.watched
    assert entry
    return structs.replace(whole, watched=None), whole.watched, imported_by(entry, project)


def narrowed(
    selection: Selection,
    ours: Sequence[Selected],
    base: Project,
    head: Project,
    touched: Touched,
    found: Mapping[str, set[str]],
) -> Selection:
    """Spares each of `ours` whose footprint the change misses, and drops what is no change.

    An eval without a footprint stays, to find out; `found` has what its replays then touched.
    """
    files = {
        (change.workflow, change.step): _ChangedFiles(change, base, head)
        for change in selection.steps
        if change.change == "changed"
        and all(p.workflows[change.workflow].steps[change.step].traits.app for p in (base, head))
    }
    has_evals = {step for s in selection.evals if s.is_runnable for step in _steps_of(s, head)}
    because = {
        step: changed.certain | changed.imported | (set() if step in has_evals else changed.assumed)
        for step, changed in files.items()
    }
    spared = set()
    for selected in (selected for selected in ours if selected.is_runnable):
        own = [step for step in _steps_of(selected, head) if step in files]
        paths = touched(selected.eval) if own else None
        for step in own:
            because[step] |= files[step].assumed if paths is None else paths & files[step].all
            because[step] |= found.get(selected.eval.key, set()) & files[step].all
        changes = selection.changes[selected.eval.workflow]
        if paths is not None and not paths and _is_for_files_alone(selected, changes, files):
            spared.add(selected.eval.key)
    # Metrics are over all of a dataset's cases.
    kept = {s.eval.id for s in ours if s.eval.is_measured and s.eval.key not in spared}
    spared -= {s.eval.key for s in ours if s.eval.id in kept}

    changes_left = {
        name: _with_causes(changes, because) for name, changes in selection.changes.items()
    }
    # One that cannot run is only worth a mention while its step has changed.
    spared |= {
        s.eval.key
        for s in selection.evals
        if not s.is_runnable
        and s.eval.workflow in selection.changes
        and _is_for_files_alone(s, selection.changes[s.eval.workflow], files)
        and not any(_changed_steps(s, changes_left[s.eval.workflow]))
    }
    return replace(
        selection,
        changes=changes_left,
        evals=[s for s in selection.evals if s.eval.key not in spared],
        spared=[s.eval for s in selection.evals if s.eval.key in spared and s.is_runnable],
    )


def _steps_of(selected: Selected, head: Project) -> list[tuple[str, str]]:
    workflow = head.workflows[selected.eval.workflow]
    return [(workflow.name, key) for key in steps_under_test(selected.eval, workflow)]


def _changed_steps(selected: Selected, changes: WorkflowChanges) -> list[StepChange]:
    return [step for key, step in changes.steps.items() if selected.eval.spec.step in (key, None)]


def _is_for_files_alone(
    selected: Selected, changes: WorkflowChanges, files: Mapping[tuple[str, str], _ChangedFiles]
) -> bool:
    if not selected.for_its_steps_alone or changes.renames or changes.reordered:
        return False
    found = (files.get((step.workflow, step.step)) for step in _changed_steps(selected, changes))
    return not changes.lost_upstream and all(each and not each.certain for each in found)


def _with_causes(
    changes: WorkflowChanges, because: Mapping[tuple[str, str], set[str]]
) -> WorkflowChanges:
    steps = {}
    for key, step in changes.steps.items():
        causes = None if key in changes.lost_upstream else because.get((step.workflow, key))
        if causes is None:
            steps[key] = step
        elif causes:
            steps[key] = step.model_copy(update={"because": sorted(causes)})
    return replace(changes, steps=steps)
