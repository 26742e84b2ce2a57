"""What decides a step's behaviour, and an eval's, as digests that ignore layout."""

import hashlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from evalbot import templates
from evalbot.checks.kind import Need
from evalbot.encoding import normalised
from evalbot.errors import CannotEvaluate
from evalbot.plan.paths import Reads
from evalbot.plan.reads import condition_reads, rubric_reads
from evalbot.repo.version import BadFile
from evalbot.spec.egress import hosts_in
from evalbot.spec.evals import Case
from evalbot.spec.project import Project, once_per_project
from evalbot.spec.settings import Model, Settings
from evalbot.spec.step import FingerprintPart, Step
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject, digest, with_spellings

if TYPE_CHECKING:
    from evalbot.plan.own_code.watched import Watched


class Fingerprint(Struct, frozen=True, dict=True):
    digests: dict[str, str]
    files: dict[str, str]
    # For own code: the app's files that it depends on.
    watched: "Watched | None" = None
    # The names by which it finds things, and their file: models' in code, an app's `egress`, and
    # the outputs' that feed a node. Stored answers are tied to the digest, so these are not in it.
    names: tuple[list[str], str] | None = None

    @cached_property
    def digest(self) -> str:
        return digest(sorted(self.digests.items()) + (self.watched.ids() if self.watched else []))

    def files_that_differ(self, old: "Fingerprint") -> list[str]:
        files = old.files | self.files
        found = {files[p] for p in files if self.digests.get(p) != old.digests.get(p)}
        if self.watched and old.watched:
            found |= self.watched.files_that_differ(old.watched)
        if self.names and old.names and self.names[0] != old.names[0]:
            found.add(self.names[1])
        return sorted(found)


def step_fingerprint(
    step: Step, workflow: Workflow, project: Project, renames: Mapping[str, str] | None = None
) -> Fingerprint:
    """Digests of all that decides a step's behaviour.

    n8n carries a rename into the nodes that name the renamed one; `renames` does the same.
    """
    parts = list(step.parts(workflow, project, renames or {}))
    return Fingerprint(
        {name: digest(content) for name, _, content in parts},
        {name: file for name, file, _ in parts},
        _watched(step, workflow, project),
        step.names(workflow, project, renames or {}),
    )


def condition_digest(step: Step, workflow: Workflow, project: Project) -> str:
    """The `if`, with the input defaults and artifacts that it reads."""
    source = templates.normalised(templates.as_template(step.condition or "true"))
    data = data_parts(condition_reads(step), workflow, project)
    return digest([source, [content for _, _, content in data]])


def eval_definition(case: Case) -> JsonObject:
    """What an eval asks for. Labels are left out, so changing them is no edit."""
    spec = case.spec
    labels = {"description", "tags", "expect", "steps"}
    own = {"must_pass": True} if case.must_pass else {}
    return (
        spec.model_dump(exclude=labels)
        | own
        | {
            "workspace": case.workspace and case.workspace.digest,
            "steps": {key: fixture.as_seen() for key, fixture in spec.steps.items()},
            "expect": [check.meaning for check in spec.expect],
        }
    )


def judging_digest(case: Case, project: Project) -> str:
    """What outside the eval's own file decides how its checks come out."""
    parts: list[Json] = []
    if Need.MODEL in case.spec.needs:
        parts += [judge_of(case, project), *rubric_data(case, project)]
    if Need.EMBEDDINGS in case.spec.needs:
        parts.append(embedder_of(case, project))
    if case.spec.check or Need.SANDBOX in case.spec.needs:
        parts.append(sandbox_digest(project))
    workflow = project.workflows.get(case.workflow)
    if workflow and any(check.may_read("inputs") for check in case.spec.expect):
        parts.append(workflow.inputs)
    if case.workspace:
        parts.append(sorted(project.hidden_files.intersection(case.workspace.start.paths.values())))
    if (scenario := case.spec.scenario) and scenario.prompt:
        parts.append(model_identity(project.settings, "user"))
        parts += [tool.written() for n in scenario.tools if (tool := project.settings.tools.get(n))]
    parts += [_content(project, path) for path in case.spec.files_named().values()]
    return digest(parts)


def judge_of(case: Case, project: Project) -> Json:
    """What decides how the eval's judge grades. None where no model is set."""
    return model_identity(project.settings, case.spec.judge_model or "judge")


def embedder_of(case: Case, project: Project) -> Json:
    """What decides how near two texts are. None where the eval needs no such model, or lacks it."""
    is_needed = Need.EMBEDDINGS in case.spec.needs
    return model_identity(project.settings, "embedding") if is_needed else None


def rubric_data(case: Case, project: Project) -> list[Json]:
    """The input defaults and artifacts that the eval's rubrics read."""
    if workflow := project.workflows.get(case.workflow):
        return [content for _, _, content in data_parts(rubric_reads(case), workflow, project)]
    return []


def sandbox_digest(project: Project) -> str:
    return digest([content for _, _, content in sandbox_parts(project)])


def tool_parts(reads: Reads, project: Project) -> Iterator[FingerprintPart]:
    """The declarations of the tools that may be called."""
    settings = project.settings
    for name in reads.among("tools", settings.tools):
        tool = settings.tools[name]
        egress = sorted(hosts_in(settings.egress)) if tool.http and not tool.mutating else None
        yield f"tool {name}", project.settings_file, [tool.written(), egress]


def data_parts(reads: Reads, workflow: Workflow, project: Project) -> Iterator[FingerprintPart]:
    """The input defaults and artifacts that may be read."""
    for name in reads.among("inputs", sorted(workflow.inputs)):
        file = workflow.input_files.get(name, workflow.file)
        yield f"input {name}", file, with_spellings(workflow.inputs[name])
    for slug in reads.among("artifacts", project.artifact_files):
        paths = project.artifact_files[slug]
        yield f"artifact {slug}", paths[0], [_content(project, path) for path in paths]


@once_per_project
def sandbox_parts(project: Project) -> list[FingerprintPart]:
    sandbox = project.settings.sandbox
    paths = project.version.glob(sandbox.setup_files)
    return [
        ("sandbox", project.settings_file, sandbox.model_dump(exclude={"mode", "services"})),
        *((f"setup {path}", path, _content(project, path)) for path in paths),
    ]


def service_parts(project: Project) -> Iterator[FingerprintPart]:
    for name, service in project.settings.sandbox.services.items():
        yield f"service {name}", project.settings_file, service.written()
        for path in project.version.glob(service.seed_files):
            yield f"seed {path}", path, _content(project, path)


def endpoints(settings: Settings) -> Json:
    """Where the app's calls go. A model's name counts only where it sends them elsewhere."""
    found = {}
    for model in settings.models.values():
        usual = address_of(settings.endpoint(model.vendor))
        if usual != address_of(None):
            found[model.vendor] = usual
        if (own := address_of(settings.endpoint(model.vendor, model.model))) != usual:
            found[f"{model.vendor}:{model.model}"] = own
    return sorted(found.items())


def address_of(model: Model | None) -> list[Json]:
    """Where a model is served. None is the provider's own server."""
    return (
        [(model.base_url or "").rstrip("/"), sorted(model.headers.items())] if model else ["", []]
    )


def model_identity(settings: Settings, name: str | None) -> Json:
    try:
        model = settings.model(name)
    except CannotEvaluate:
        return None
    return [model.provider, *address_of(model), model.model, sorted(model.params.items())]


def _content(project: Project, path: str) -> str:
    try:
        data = project.version.read(path)
    except BadFile as error:
        return str(error)
    return hashlib.sha256(normalised(data)).hexdigest()


def _watched(step: Step, workflow: Workflow, project: Project) -> "Watched | None":
    if (entry := step.traits.app) is None:
        return None
    from evalbot.plan.own_code.watched import watched_by

    return watched_by(entry, workflow, project)
