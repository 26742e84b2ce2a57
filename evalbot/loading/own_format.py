"""Reads workflow files in evalbot's own format."""

from evalbot.documents.document import Document
from evalbot.errors import InvalidFiles, Problem
from evalbot.loading import name_slips
from evalbot.repo.version import BadFile, Version
from evalbot.spec import references
from evalbot.spec.project import Project, stem_of
from evalbot.spec.step import Step
from evalbot.spec.validation import validate_despite_slips
from evalbot.spec.workflow import TEXT_KEYS, Workflow, WorkflowFile
from evalbot.spec.workflow_files import content_of
from evalbot.values import dig


def recognises(document: Document) -> bool:
    """Any YAML. JSON without `steps` is another tool's."""
    if not document.path.endswith(".json"):
        return True
    return isinstance(dig(content_of(document), "steps"), dict)


def read(document: Document, project: Project) -> list[Workflow]:
    spec, slips = document.once(validate_despite_slips, WorkflowFile)
    project.slips += slips
    problems: list[Problem] = []
    steps = {
        key: _with_files(key, step, document, project.version, problems)
        for key, step in spec.steps.items()
    }
    workflow = Workflow(
        stem_of(document.path),
        document,
        spec.inputs,
        steps,
        examples=tuple(spec.examples),
        scorers=tuple(spec.scorers),
    )
    settings = project.settings if project.settings_are_valid else None
    problems += references.in_workflow(workflow, settings)
    problems += references.in_scorers(workflow)
    problems += references.out_of_bounds(workflow, project.version)
    if problems:
        raise InvalidFiles(problems)
    project.slips += name_slips.in_workflow(workflow)
    return [workflow]


def _with_files(
    key: str, step: Step, document: Document, version: Version, problems: list[Problem]
) -> Step:
    texts = {}
    for name in TEXT_KEYS:
        if path := getattr(step, f"{name}_file", None):
            try:
                texts[name] = version.text(path)
            except BadFile as error:
                problems.append(document.problem(("steps", key, f"{name}_file"), str(error)))
    return step.model_copy(update=texts) if texts else step
