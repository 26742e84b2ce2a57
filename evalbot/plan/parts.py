"""The parts of a change that each need evidence: steps, their data, conditions and wires."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass

from evalbot.n8n.analysis import named_wires, node_definition, not_replayed
from evalbot.n8n.node import Wire
from evalbot.n8n.steps import NodeStep
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.plan.changes import WorkflowChanges
from evalbot.plan.fingerprint import step_fingerprint
from evalbot.plan.selection import Selection
from evalbot.results import PartKind, StepChange
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow

# An n8n node, and one of its outputs by index.
Outlet = tuple[str, int]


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
        if changes.reordered and before and not isinstance(after, N8nWorkflow):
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

    wires: list[Part] = []
    is_only_rewired = False
    if isinstance(step, NodeStep) and isinstance(after, N8nWorkflow):
        old_wires = set()
        if before and isinstance(was, NodeStep):
            old_wires = named_wires(was, before, changes.renames)
            lost, left = not_replayed(was), not_replayed(step)
            names = {(lost | left)[content] for content in lost.keys() ^ left.keys()}
            yield from (Part(name, key, "unreplayed", what) for what in sorted(names))
        wires = list(_wires(old_wires, step, after))
        if wires and before and isinstance(was, NodeStep) and differing <= {"definition"}:
            # The first item is the node's own settings.
            own = node_definition(was, before, changes.renames)[0]
            is_only_rewired = own == node_definition(step, after, {})[0]
    if not is_only_rewired:
        yield Part(name, key, "step")
    yield from wires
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


def _wires(old: set[tuple[Wire, str]], new: NodeStep, workflow: N8nWorkflow) -> Iterator[Part]:
    """Those that were added or cut. One whose node is gone is part of that removal."""
    for wire in sorted({wire for wire, _ in old ^ named_wires(new, workflow, {})}):
        if (source := workflow.graph.nodes.get(wire.source)) is None:
            continue
        start = f"`{source.name}`"
        if len(source.outputs) > max(1, wire.output):
            start += f" ({source.outputs[wire.output]})"
        yield Part(workflow.name, new.node.name, "wire", start, (wire.source, wire.output))


def _moved(before: Workflow, after: Workflow, changes: WorkflowChanges) -> list[str]:
    """The fewest steps whose moving explains the new order."""
    renamed = [changes.renames.get(key, key) for key in before.steps]
    old = [key for key in renamed if key in after.steps]
    new = [key for key in after.steps if key in old]
    blocks = difflib.SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    stayed = {key for block in blocks for key in new[block.b : block.b + block.size]}
    return [key for key in new if key not in stayed]
