"""The working tree's project, for the use cases that cannot go on with invalid files."""

from evalbot.errors import InvalidFiles, UsageError
from evalbot.loading.loader import Loader
from evalbot.repo.repository import Repository
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow
from evalbot.wording import suggestion


def valid_project(repository: Repository, ref: str | None = None) -> Project:
    project = Loader().load(repository.version(ref))
    if project.problems:
        raise InvalidFiles(project.problems)
    return project


def workflow_named(name: str, project: Project) -> Workflow:
    if name not in project.workflows:
        raise UsageError(f"there is no workflow `{name}`{suggestion(name, project.workflows)}")
    return project.workflows[name]
