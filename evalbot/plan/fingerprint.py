"""What decides a step's behaviour, and an eval's, as digests that ignore layout."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from evalbot import templates
from evalbot.checks.kind import Need
from evalbot.encoding import normalised
from evalbot.errors import CannotEvaluate
from evalbot.n8n.analysis import named_wires, node_definition, node_model, node_reads
from evalbot.n8n.steps import NodeStep
from evalbot.plan.paths import Reads
from evalbot.plan.reads import LANGUAGES, condition_reads, rubric_reads, step_reads
from evalbot.repo.version import BadFile
from evalbot.spec.evals import Eval
from evalbot.spec.project import Project, once_per_project
from evalbot.spec.settings import Model, Settings
from evalbot.spec.step import Step
from evalbot.spec.tools import WORKSPACE_TOOLS
from evalbot.spec.workflow import TEXT_KEYS, CodeStep, CommandStep, ModelStep, Workflow, is_own_code
from evalbot.values import Json, JsonObject, digest, with_spellings

if TYPE_CHECKING:
    from evalbot.plan.own_code.watched import Watched

# What the part is, the file that it comes from, and its content.
_Part = tuple[str, str, Json]


@dataclass(frozen=True)
class Fingerprint:
    digests: dict[str, str]
    files: dict[str, str]
    # For own code: the app's files that it depends on.
    watched: "Watched | None" = None
    # The names by which it finds things, and their file: models' in code, and the outputs' that
    # feed a node. Stored answers are tied to the digest, so these are no part of it.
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
    """n8n carries a rename into the nodes that name the renamed one; `renames` does the same."""
    names = None
    if isinstance(step, NodeStep):
        parts = list(_node_parts(step, workflow, project, renames or {}))
        wires = named_wires(step, workflow, renames or {})
        names = [output for _, output in sorted(wires)], workflow.file
    else:
        parts = list(_parts(step, workflow, project))
        if isinstance(step, CodeStep) and any(part[0] == "model" for part in parts):
            names = sorted(project.settings.models), project.settings_file
    return Fingerprint(
        {name: digest(content) for name, _, content in parts},
        {name: file for name, file, _ in parts},
        _watched(step, workflow, project),
        names,
    )


def condition_digest(step: Step, workflow: Workflow, project: Project) -> str:
    """The `if`, with the input defaults and artifacts that it reads."""
    source = templates.normalised(templates.as_template(step.condition or "true"))
    data = _data(condition_reads(step), workflow, project)
    return digest([source, [content for _, _, content in data]])


def eval_definition(checked: Eval) -> JsonObject:
    """What an eval asks for. Labels are left out, so changing them is no edit."""
    spec = checked.spec
    labels = {"description", "tags", "expect", "steps"}
    return spec.model_dump(exclude=labels) | {
        "workspace": checked.workspace and checked.workspace.digest,
        "steps": {key: fixture.as_seen() for key, fixture in spec.steps.items()},
        "expect": [check.meaning for check in spec.expect],
    }


def judging_digest(checked: Eval, project: Project) -> str:
    """What outside the eval's own file decides how its checks come out."""
    parts: list[Json] = []
    if Need.MODEL in checked.spec.needs:
        parts += [judge_of(checked, project), *rubric_data(checked, project)]
    if checked.spec.check or Need.SANDBOX in checked.spec.needs:
        parts.append(sandbox_digest(project))
    if checked.workspace:
        parts.append(
            sorted(project.hidden_files.intersection(checked.workspace.start.paths.values()))
        )
    if scenario := checked.spec.scenario:
        parts.append(_model(project.settings, "user"))
        parts += [tool.written() for n in scenario.tools if (tool := project.settings.tools.get(n))]
    parts += [_content(project, path) for path in checked.spec.files_named().values()]
    return digest(parts)


def judge_of(checked: Eval, project: Project) -> Json:
    """What decides how the eval's judge grades. None where no model is set."""
    return _model(project.settings, checked.spec.judge_model or "judge")


def rubric_data(checked: Eval, project: Project) -> list[Json]:
    """The input defaults and artifacts that the eval's rubrics read."""
    if workflow := project.workflows.get(checked.workflow):
        return [content for _, _, content in _data(rubric_reads(checked), workflow, project)]
    return []


def sandbox_digest(project: Project) -> str:
    return digest([content for _, _, content in _sandbox(project)])


def _parts(step: Step, workflow: Workflow, project: Project) -> Iterator[_Part]:
    settings, reads = project.settings, step_reads(step) | condition_reads(step)
    definition = step.written()
    for key in ("description", "model", "if", *(f"{key}_file" for key in TEXT_KEYS)):
        definition.pop(key, None)
    for key in TEXT_KEYS:
        if (text := definition.pop(key, None)) is not None:
            normalised = LANGUAGES[step.kind].normalised if key == "code" else templates.normalised
            yield key, getattr(step, f"{key}_file") or workflow.file, normalised(text)
    for key in {"params", "env"} & definition.keys():
        definition[key] = sorted(definition[key].items())
    if "watch" in definition:
        definition["watch"] = sorted(set(definition["watch"]))
    yield "definition", workflow.file, definition
    if step.condition:
        yield "if", workflow.file, templates.normalised(templates.as_template(step.condition))
    yield from _data(reads, workflow, project)

    if isinstance(step, ModelStep):
        named_here = step.model is not None and step.model not in settings.models
        file = workflow.file if named_here else project.settings_file
        yield "model", file, _model(settings, step.model)
    elif is_own_code(step):
        yield "endpoints", project.settings_file, _endpoints(settings)
    elif reads.touches("models"):
        yield "model", project.settings_file, [_model(settings, n) for n in sorted(settings.models)]
    yield from _tools(reads, project)
    if isinstance(step, CodeStep | CommandStep) or reads.among("tools", WORKSPACE_TOOLS):
        yield from _sandbox(project)


def _node_parts(
    step: NodeStep, workflow: Workflow, project: Project, renames: Mapping[str, str]
) -> Iterator[_Part]:
    yield "definition", workflow.file, node_definition(step, workflow, renames)
    if model := node_model(step, project.settings):
        is_named = isinstance(step, ModelStep) and step.model is not None
        served = [*_address(model), sorted(model.params.items()), is_named or model.model]
        yield "model", project.settings_file, [*served, model.base_url and model.provider]
    if project.settings.tools:
        yield from _tools(node_reads(step), project)
    if isinstance(step, CodeStep):
        yield from _sandbox(project)


def _tools(reads: Reads, project: Project) -> Iterator[_Part]:
    settings = project.settings
    for name in reads.among("tools", settings.tools):
        tool = settings.tools[name]
        egress = sorted(settings.egress) if tool.http and not tool.mutating else None
        yield f"tool {name}", project.settings_file, [tool.written(), egress]


def _data(reads: Reads, workflow: Workflow, project: Project) -> Iterator[_Part]:
    for name in reads.among("inputs", sorted(workflow.inputs)):
        yield f"input {name}", workflow.file, with_spellings(workflow.inputs[name])
    for slug in reads.among("artifacts", project.artifact_files):
        paths = project.artifact_files[slug]
        yield f"artifact {slug}", paths[0], [_content(project, path) for path in paths]


@once_per_project
def _sandbox(project: Project) -> list[_Part]:
    sandbox = project.settings.sandbox
    paths = project.version.glob(sandbox.setup_files)
    return [
        ("sandbox", project.settings_file, sandbox.model_dump(exclude={"mode"})),
        *((f"setup {path}", path, _content(project, path)) for path in paths),
    ]


def _endpoints(settings: Settings) -> Json:
    """Where the app's calls go. A model's name counts only where it sends them elsewhere."""
    found = {}
    for model in settings.models.values():
        usual = _address(settings.endpoint(model.vendor))
        if usual != _address(None):
            found[model.vendor] = usual
        if (own := _address(settings.endpoint(model.vendor, model.model))) != usual:
            found[f"{model.vendor}:{model.model}"] = own
    return sorted(found.items())


def _address(model: Model | None) -> list[Json]:
    """None is the provider's own server."""
    return (
        [(model.base_url or "").rstrip("/"), sorted(model.headers.items())] if model else ["", []]
    )


def _model(settings: Settings, name: str | None) -> Json:
    try:
        model = settings.model(name)
    except CannotEvaluate:
        return None
    return [model.provider, *_address(model), model.model, sorted(model.params.items())]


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
