"""How one workflow differs between two versions."""

from dataclasses import dataclass, field

from evalbot.plan.fingerprint import Fingerprint, condition_digest, step_fingerprint
from evalbot.plan.reads import dangling_reads, readers_of
from evalbot.results import Change, StepChange
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow


@dataclass
class WorkflowChanges:
    # By the head's key; a removed step by the base's.
    steps: dict[str, StepChange] = field(default_factory=dict)
    # From the base's key to the head's.
    renames: dict[str, str] = field(default_factory=dict)
    # Steps whose `if` changed, or what it reads.
    conditions: list[str] = field(default_factory=list)
    # For a step, the steps that it still reads although they no longer run before it.
    lost_upstream: dict[str, list[str]] = field(default_factory=dict)
    reordered: bool = False

    def __bool__(self) -> bool:
        return bool(self.steps or self.reordered)


def workflow_changes(name: str, base: Project, head: Project) -> WorkflowChanges:
    before, after = base.workflows.get(name), head.workflows.get(name)
    old, new = _fingerprints(before, base), _fingerprints(after, head)
    told = after.renames_since(before) if before and after else {}
    guessed = _renames(old, new).items()
    renames = {a: b for a, b in guessed if a not in told and b not in told.values()} | told
    old = _fingerprints(before, base, renames) if renames else old
    changes = WorkflowChanges(renames=renames)
    old_keys = {key: old_key for old_key, key in changes.renames.items()}

    def note(key: str, change: Change, because: list[str]) -> None:
        was = before.steps.get(old_keys.get(key, key)) if before else None
        changes.steps[key] = StepChange(
            workflow=name,
            step=key,
            change=change,
            because=because,
            renamed_from=old_keys.get(key),
            read_by=readers_of(key, after) if after and key in new else [],
            diffs=after.diffs(key, was) if before and after and key in new else [],
        )

    for key, step in after.steps.items() if after else ():
        assert after is not None
        old_key = old_keys.get(key, key)
        if before is None or old_key not in old:
            note(key, "added", [after.file])
            if step.condition is not None:
                changes.conditions.append(key)
            continue
        if lost := [k for k in dangling_reads(key, after) if k in before.upstream_of(old_key)]:
            changes.lost_upstream[key] = lost
        if key in old_keys:
            note(key, "renamed", [after.file])
        elif because := new[key].files_that_differ(old[key]) or ([after.file] if lost else []):
            note(key, "changed", because)
            was = condition_digest(before.steps[key], before, base)
            if condition_digest(step, after, head) != was:
                changes.conditions.append(key)
    for key in old:
        if before and key not in new and key not in changes.renames:
            note(key, "removed", [before.file])
    if before and after:
        changes.reordered = before.running_order(renames) != after.running_order({})
    return changes


def _fingerprints(
    workflow: Workflow | None, project: Project, renames: dict[str, str] | None = None
) -> dict[str, Fingerprint]:
    if workflow is None:
        return {}
    steps = workflow.steps.items()
    return {key: step_fingerprint(step, workflow, project, renames) for key, step in steps}


def _renames(old: dict[str, Fingerprint], new: dict[str, Fingerprint]) -> dict[str, str]:
    """Only where one removed key and one added key are alone in sharing a fingerprint."""
    groups: dict[str, tuple[list[str], list[str]]] = {}
    for side, (own, other) in enumerate(((old, new), (new, old))):
        for key in own.keys() - other.keys():
            groups.setdefault(own[key].digest, ([], []))[side].append(key)
    return {gone[0]: come[0] for gone, come in groups.values() if len(gone) == len(come) == 1}
