"""The runs that workflow files hold themselves, such as n8n's pinned data."""

from typing import TYPE_CHECKING

from evalbot.privacy.masker import with_stand_ins
from evalbot.results.recorded import RecordedRun
from evalbot.spec.project import Project, once_per_project

if TYPE_CHECKING:
    from evalbot.replay.context import Services


@once_per_project
def pinned_runs(project: Project) -> list[RecordedRun]:
    runs = (workflow.pinned_run() for workflow in project.workflows.values())
    return [with_stand_ins(run) for run in runs if run]


def is_pinned(run: RecordedRun, project: Project) -> bool:
    return any(run.id == own.id for own in pinned_runs(project))


async def replayed_up_to(
    key: str, run: RecordedRun, project: Project, services: "Services", *, only_input: bool = False
) -> RecordedRun:
    """A pinned run, replayed as far as this step. Any other run comes back as it is."""
    workflow = project.workflows.get(run.workflow)
    if workflow is None or key not in workflow.steps or not is_pinned(run, project):
        return run
    return await workflow.replay_pinned(key, run, project, services, only_input)
