"""Follows a renamed step or workflow through every eval that names it."""

from evalbot.decisions.answers import with_answers
from evalbot.decisions.cases import Change, dataset_of, rewritten
from evalbot.decisions.renaming import StepRenaming
from evalbot.errors import UsageError
from evalbot.plan.selectors import split_address
from evalbot.repo.edits import Edits
from evalbot.repo.patched import Patched
from evalbot.spec.decisions import Answer, step_subject
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow
from evalbot.wording import suggestion


def lost_fixture(case: Case, project: Project) -> str | None:
    """The one step that it has a fixture for, and that the workflow no longer has."""
    lost = case.spec.steps.keys() - project.workflows[case.workflow].steps.keys()
    return lost.pop() if len(lost) == 1 else None


def repoint(case: Case, target: str, project: Project) -> Edits:
    """The edits that point evals at `target`.

    `target` is a step; or, if the eval's workflow is gone, `workflow` or `workflow:step`.
    """
    old = case.spec.step
    if workflow := project.workflows.get(case.workflow):
        new: str | None = (
            target if target in workflow.steps else target.removeprefix(f"{workflow.name}:")
        )
        if old is None or old in workflow.steps:
            old = lost_fixture(case, project)
        if old is None:
            raise UsageError(f"`{case.id}` names no step that is gone; `recapture` it")
    else:
        name, step = split_address(target, project)
        if (workflow := project.workflows.get(name)) is None:
            hint = suggestion(name, project.workflows) or "; name one, as WORKFLOW or WORKFLOW:STEP"
            raise UsageError(f"there is no workflow `{name}`{hint}")
        new = step or old
    if new is not None and new not in workflow.steps:
        raise UsageError(f"`{workflow.name}` has no step `{new}`{suggestion(new, workflow.steps)}")

    files = {e.file: e for e in project.evals.values() if e.workflow == case.workflow}
    edits: Edits = {}
    if old and new and old != new:
        edits = _renamed(case.workflow, StepRenaming(old, new), workflow, project)
    if workflow.name != case.workflow:
        version = Patched(project.version, dict(edits))
        for path in files:
            moved = f"evals/{workflow.name}/{path.split('/', 2)[2]}"
            if version.exists(moved):
                raise UsageError(f"`{path}` cannot move: `{moved}` exists already")
            edits |= {moved: version.read(path), path: None}
    return edits | _moved_answer(case.workflow, old, workflow.name, new, project)


def follow_rename(workflow: Workflow, old: str, new: str, project: Project) -> Edits:
    edits = _renamed(workflow.name, StepRenaming(old, new), workflow, project)
    return edits | _moved_answer(workflow.name, old, workflow.name, new, project)


def _renamed(folder: str, renaming: StepRenaming, workflow: Workflow, project: Project) -> Edits:
    evals = [
        case
        for case in project.evals.values()
        if case.workflow == folder
        # A fixture for a step that does not run before this one would never be read.
        and (
            case.spec.step not in workflow.steps
            or renaming.new in workflow.upstream_of(case.spec.step)
        )
    ]
    return in_each_file(evals, renaming, project)


def in_each_file(evals: list[Case], change: Change, project: Project) -> Edits:
    """Refuses to edit a dataset that another workflow's evals read too."""
    edits: Edits = {}
    for case in {case.file: case for case in evals}.values():
        edits |= rewritten(project.version, case, change)
        if (dataset := dataset_of(case.document)) and project.version.resolve(dataset) in edits:
            others = (e for e in project.evals.values() if e.workflow != case.workflow)
            if dataset in map(dataset_of, {e.document for e in others}):
                raise UsageError(f"another workflow's evals read `{dataset}` too; copy it first")
    return edits


def _moved_answer(was: str, old: str | None, now: str, new: str | None, project: Project) -> Edits:
    before, after = step_subject(was, old or ""), step_subject(now, new or "")
    if before not in project.answers or after in project.answers:
        return {}
    changes: dict[str, Answer | None] = {after: project.answers[before], before: None}
    return with_answers(project, changes)
