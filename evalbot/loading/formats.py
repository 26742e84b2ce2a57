"""The formats that a workflow file can have."""

from collections.abc import Sequence
from typing import Protocol

from evalbot.documents.document import Document
from evalbot.errors import InvalidFiles
from evalbot.loading import name_slips, own_format, path_slips
from evalbot.n8n import files as n8n
from evalbot.spec import references
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow


class Reader(Protocol):
    """A module with these two functions. Either may raise `InvalidFiles`."""

    def recognises(self, document: Document) -> bool:
        """Is asked of each file that `workflows` names in the settings."""

    def read(self, document: Document, project: Project) -> Sequence[Workflow]:
        """The project has its version and its settings, and no evals yet."""


# The first that recognises a file reads it. evalbot's own takes any YAML, so it comes last.
FORMATS: tuple[Reader, ...] = (n8n, own_format)


def workflows_in(document: Document, project: Project) -> Sequence[Workflow]:
    """A file that no reader recognises holds none."""
    for reader in FORMATS:
        if reader.recognises(document):
            workflows = reader.read(document, project)
            for workflow in workflows:
                _require_valid(workflow, project)
            return workflows
    return []


def _require_valid(workflow: Workflow, project: Project) -> None:
    problems = [
        *workflow.problems(),
        *references.in_steps(workflow),
        *references.in_scorers(workflow),
    ]
    for key, step in workflow.steps.items():
        for place, message in step.problems(project):
            problems.append(workflow.document.problem((*workflow.place_of(key), *place), message))
    if problems:
        raise InvalidFiles(problems)
    if workflow.reads_by_name:
        project.slips += name_slips.in_workflow(workflow)
        project.slips += path_slips.in_workflow(workflow, project.version)
