"""The parts of a change that each need evidence: steps, their data, conditions and wires."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass

from evalbot.plan.changes import WorkflowChanges
from evalbot.plan.fingerprint import step_fingerprint
from evalbot.plan.selection import Selection
from evalbot.results import PartKind, StepChange
from evalbot.spec.project import Project
from evalbot.spec.workflow import Outlet, Workflow


@dataclass(frozen=True)
class Part:
    workflow: str
    step: str
    kind: PartKind
    # Of the input, artifact, lock, tool or sub-node; for a wire, where it starts.
    name: str | None = None
    outlet: Outlet | None = None


def parts_of(
    selection: Selection, base: Project, head: Project, runs_setup: bool = True
) -> Iterator[Part]:
    """The parts of a change. `runs_setup` is false in the local sandbox."""
    for name, changes in selection.changes.items():
        if name not in head.workflows:
            continue
        for key, step in changes.steps.items():
            if step.change == "removed":
                yield Part(name, key, "removal")
            else:
                yield from _of_step(name, key, changes, base, head)
            if step.change in ("changed", "renamed"):
                locks = _locks_not_installed(step, base, head, runs_setup)
                yield from (Part(name, key, "lock", lock) for lock in locks)
        before, after = base.workflows.get(name), head.workflows[name]
        if changes.reordered and before and after.runs_in_written_order:
            yield from (Part(name, key, "order") for key in _moved(before, after, changes))


def _of_step(
    name: str, key: str, changes: WorkflowChanges, base: Project, head: Project
) -> Iterator[Part]:
    before, after = base.workflows.get(name), head.workflows[name]
    old_key = changes.steps[key].renamed_from or key
    was, step = before.steps.get(old_key) if before else None, after.steps[key]
    differing: set[str] = set()
    if before and was:
        old = step_fingerprint(was, before, base, changes.renames).digests
        new = step_fingerprint(step, after, head).digests
        differing = {part for part in old if old[part] != new.get(part)}

    yield from (Part(name, key, "unreplayed", what) for what in after.unreplayed_changes(key, was))
    yield from (Part(name, key, "helper", what) for what in after.helper_changes(key, was))
    wires = after.wire_changes(key, was, before, changes.renames)
    is_only_rewired = False
    if wires and before and was and differing <= {"definition"}:
        is_only_rewired = after.is_same_but_for_wires(key, was, before, changes.renames)
    if not is_only_rewired:
        yield Part(name, key, "step")
    yield from (Part(name, key, "wire", wire.start, wire.outlet) for wire in wires)
    if key in changes.conditions:
        yield Part(name, key, "if")
    for part in sorted(differing):
        kind, _, data = part.partition(" ")
        if kind == "input" and after.inputs.get(data, ...) != (before and before.inputs[data]):
            yield Part(name, key, "input", data)
        elif kind == "artifact" and (data in head.artifact_files) == (part in new):
            yield Part(name, key, "artifact", data)
        elif kind == "tool" and not step.traits.app and data in head.settings.tools:
            request = head.settings.tools[data].http
            if request and request != base.settings.tools[data].http:
                yield Part(name, key, "request", data)


def _locks_not_installed(
    change: StepChange, base: Project, head: Project, runs_setup: bool
) -> list[str]:
    """Those that changed, while both sides run with the same packages."""
    before, after = base.workflows[change.workflow], head.workflows[change.workflow]
    step = after.steps[change.step]
    if not step.traits.app:
        return []
    from evalbot.plan.own_code.locks import unread

    old = step_fingerprint(before.steps[change.renamed_from or change.step], before, base).watched
    new = step_fingerprint(step, after, head).watched
    changed = new.new_locks(old) if old and new else set()
    return unread(changed, head) if changed and runs_setup else sorted(changed)


def _moved(before: Workflow, after: Workflow, changes: WorkflowChanges) -> list[str]:
    """The fewest steps whose moving explains the new order."""
    renamed = [changes.renames.get(key, key) for key in before.steps]
    old = [key for key in renamed if key in after.steps]
    new = [key for key in after.steps if key in old]
    blocks = difflib.SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    stayed = {key for block in blocks for key in new[block.b : block.b + block.size]}
    return [key for key in new if key not in stayed]
