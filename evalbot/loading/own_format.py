"""Reads workflow files in evalbot's own format."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import Field

from evalbot.deferring import Deferred, no_items
from evalbot.documents.document import Document
from evalbot.errors import Problem
from evalbot.repo.version import BadFile, Version
from evalbot.spec.base import Spec
from evalbot.spec.input_files import input_files, input_text
from evalbot.spec.project import Project, stem_of
from evalbot.spec.step import Step
from evalbot.spec.validation import validate_despite_slips
from evalbot.spec.workflow import Example, Scorer, Workflow
from evalbot.spec.workflow_files import content_of
from evalbot.steps import AnyKind
from evalbot.values import JsonObject, dig


class WorkflowFile(Spec):
    description: str | None = Field(default=None, description="A note for readers.")
    inputs: JsonObject = Field(
        default_factory=dict, description="Default values of what steps read as `inputs`."
    )
    examples: Deferred[list[Example]] = Field(
        default_factory=no_items, description="What `evalbot exec` and the nightly job run it with."
    )
    scorers: list[Scorer] = Field(
        default_factory=no_items, description="Checks that give each finished run a score."
    )
    steps: dict[str, AnyKind] = Field(
        min_length=1, description="The steps by key, in the order in which they run."
    )


@dataclass(frozen=True)
class OwnWorkflow(Workflow):
    """Its steps have `prompt`, `system` and `code` filled in from the files that they name."""

    unread_files: tuple[Problem, ...]

    def problems(self) -> list[Problem]:
        return list(self.unread_files)

    def excerpts(self, keys: Iterable[str]) -> None:
        return None


def recognises(document: Document) -> bool:
    """Whether a file is of this format: any YAML is, and JSON that has `steps`."""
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
    inputs, files = dict(spec.inputs), input_files(spec.inputs)
    for name, path in files.items():
        try:
            inputs[name] = input_text(path, project.version)
        except BadFile as error:
            problems.append(document.problem(("inputs", name), str(error)))
    workflow = OwnWorkflow(
        stem_of(document.path),
        document,
        inputs,
        steps,
        input_files=files,
        examples=tuple(spec.examples),
        unread_files=tuple(problems),
        scorers=tuple(spec.scorers),
    )
    return [workflow]


def _with_files(
    key: str, step: Step, document: Document, version: Version, problems: list[Problem]
) -> Step:
    texts = {}
    for name, text in step.texts().items():
        if text.file:
            try:
                texts[name] = version.text(text.file)
            except BadFile as error:
                problems.append(document.problem(("steps", key, f"{name}_file"), str(error)))
    return step.model_copy(update=texts) if texts else step
