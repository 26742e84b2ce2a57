"""The assistant's answer, which is untrusted until it has passed every rule here."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress

from pydantic import BaseModel, Field, ValidationError

from evalbot.documents.editing import CannotEdit, set_value
from evalbot.encoding import BadEncoding
from evalbot.fixes.candidates import BadPatch, FixCandidate, is_off_limits
from evalbot.fixes.sources import sources_among
from evalbot.fixes.target import FixTarget
from evalbot.fixes.undoing import changed_files
from evalbot.plan.fingerprint import judging_digest, step_fingerprint
from evalbot.privacy.masker import MaskedFile
from evalbot.repo.edits import Edits
from evalbot.repo.patches import in_the_style_of
from evalbot.repo.version import BadFile
from evalbot.spec.messages import files_in
from evalbot.spec.step import Step
from evalbot.spec.targets import parse_target, target_paths
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject, dig, to_json
from evalbot.wording import shorten

MOST_FILES, LONGEST_FILE = 12, 60_000
# Beside a step's texts. The other keys decide what a step may reach and spend.
EDITABLE_KEYS = ("messages", "with", "schema", "if")


class Replacement(BaseModel):
    path: str
    old: str
    new: str


class AssistantAnswer(BaseModel):
    reason: str = ""
    edits: list[Replacement] = Field(default_factory=list)
    wrong_evals: list[str] = Field(default_factory=list)


def _object(**properties: Json) -> Json:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _text(*choices: str) -> Json:
    return {"type": "string"} | ({"enum": list(choices)} if choices else {})


def schema_for(target: FixTarget, shown_evals: int) -> Json:
    """Lists the paths and ids, which a model would otherwise mix up or invent."""
    edit = _object(path=_text(*editable_texts(target)), old=_text(), new=_text())
    keys = (case.key for case in target.evals[:shown_evals])
    return _object(
        reason=_text(),
        edits={"type": "array", "items": edit},
        wrong_evals={"type": "array", "items": _text(*keys)},
    )


def read_answer(text: str, target: FixTarget) -> AssistantAnswer:
    try:
        answer = AssistantAnswer.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise BadPatch(f"it is not the JSON asked for: {place} {fault['msg']}") from None
    if bool(answer.edits) == bool(answer.wrong_evals):
        raise BadPatch("it has to give either edits or wrong evals, and leave the other empty")
    failing = {name for case in target.evals for name in (case.key, case.id)}
    if other := next((name for name in answer.wrong_evals if name not in failing), None):
        raise BadPatch(f"`{shorten(other, 100)}` is not one of the failing evals")
    return answer


def editable_files(target: FixTarget) -> list[str]:
    """The steps' own files, and of the app's sources, those that they call or that have changed."""
    workflow, project = target.workflow, target.start.candidate.project
    version, paths = project.version, [workflow.file]
    for step in (workflow.steps[key] for key in target.steps):
        paths += step_fingerprint(step, workflow, project).files.values()
        if (app := step.traits.app) and app.kind != "command":
            paths += target_paths(parse_target(app.target, app.kind), app.cwd)
    others = [w.file for w in project.workflows.values() if w is not workflow]
    kept_out = [project.settings_file, *others, *version.glob(project.settings.sandbox.setup_files)]
    found, real_kept_out = [], project.hidden_files.union(map(version.resolve, kept_out))
    for path in (*paths, *sources_among(changed_files(target), target)):
        with suppress(BadFile):
            real = version.resolve(path)
            is_allowed = real not in real_kept_out and not is_off_limits(real)
            if is_allowed and real not in found and len(version.text(real)) <= LONGEST_FILE:
                found.append(real)
    return found[:MOST_FILES]


def editable_texts(target: FixTarget) -> dict[str, MaskedFile]:
    """The texts that the assistant may edit, by the path that an edit names."""
    if (texts := excerpts(target.workflow, target.steps)) is None:
        version = target.start.candidate.project.version
        texts = {path: version.text(path) for path in editable_files(target)}
    return {path: MaskedFile(text) for path, text in texts.items()}


def _as_edits(texts: dict[str, str], target: FixTarget) -> Edits:
    workflow, version = target.workflow, target.start.candidate.project.version
    if workflow.excerpts(target.steps) is None:
        try:
            return {path: in_the_style_of(version.read(path), text) for path, text in texts.items()}
        except BadEncoding as error:
            raise BadPatch(f"the file cannot take that edit: {error}") from None
    path = version.resolve(workflow.file)
    return {path: with_excerpts(workflow, version.read(path), texts)}


def candidate_from(answer: AssistantAnswer, target: FixTarget) -> FixCandidate:
    start, allowed = target.start.candidate.project, editable_texts(target)
    texts: dict[str, str] = {}
    for edit in answer.edits:
        if edit.path not in allowed:
            raise BadPatch(f"a fix may not edit `{shorten(edit.path, 100)}`, only the step's files")
        text = texts.get(edit.path, allowed[edit.path].shown)
        if (count := text.count(edit.old)) != 1:
            raise BadPatch(
                f"`{shorten(edit.old, 100)}` stands {count} times in `{edit.path}`, not once"
            )
        texts[edit.path] = text.replace(edit.old, edit.new)
    restored = {path: allowed[path].restored(text) for path, text in texts.items()}
    if any(allowed[path].lacks_a_secret(text) for path, text in restored.items()):
        raise BadPatch("it writes a stand-in for a secret that is not in that file")
    candidate = target.patch(_as_edits(restored, target))
    if (edited := candidate.project.workflows.get(target.workflow.name)) is None:
        raise BadPatch(f"it takes away the workflow `{target.workflow.name}`")
    # Excerpts hold nothing but what may be edited.
    if edited.excerpts(()) is None:
        _keeps_to_its_steps(target, edited)
    for case in start.evals.values():
        if judging_digest(case, candidate.project) != judging_digest(case, start):
            raise BadPatch(f"it would change how `{case.key}` is judged")
    if target.behaves_like(candidate, target.start.candidate):
        raise BadPatch(f"it changes nothing that `{target.name}` does")
    if target.is_revert(candidate) and not target.may_revert:
        raise BadPatch("it only reverts the change, which the author wants to keep")
    return candidate


def _keeps_to_its_steps(target: FixTarget, edited: Workflow) -> None:
    (before, old_steps), (after, new_steps) = map(_apart, (target.workflow, edited))
    if before != after or list(old_steps) != list(new_steps):
        raise BadPatch(
            "it may not change the workflow outside its steps, nor which steps there are"
        )
    for key, old in old_steps.items():
        new = new_steps[key]
        editable = {*EDITABLE_KEYS, *target.workflow.steps[key].texts(), *edited.steps[key].texts()}
        for name in sorted(name for name in {*old, *new} if old.get(name) != new.get(name)):
            if key not in target.steps:
                raise BadPatch(f"it may not edit the step `{key}`, whose evals it is not mending")
            if name not in editable:
                raise BadPatch(f"it may not change a step's `{name}`")
        if _attached(edited.steps[key]) - _attached(target.workflow.steps[key]):
            raise BadPatch("it may not attach another file to `messages`")


def _attached(step: Step) -> set[str]:
    prompt = step.traits.prompt
    return {path for _, path in files_in(prompt.messages if prompt else None)}


def _apart(workflow: Workflow) -> tuple[Json, JsonObject]:
    """The file without its steps, and the steps."""
    content = workflow.document.parse()[0]
    return content, content.pop("steps", {})


def excerpts(workflow: Workflow, keys: Iterable[str]) -> dict[str, str] | None:
    """The steps' texts, out of a file that the assistant should neither read nor edit whole.

    An n8n file escapes its code into one line, and may hold pinned data and credentials' names.
    Each is under a name that stands in for a path. A value that is no text is shown as JSON.
    """
    if (places := workflow.excerpts(keys)) is None:
        return None
    content = workflow.document.parse()[0] if places else None
    values = {name: dig(content, *place) for name, place in places.items()}
    return {name: v if isinstance(v, str) else to_json(v, 2) for name, v in values.items()}


def with_excerpts(workflow: Workflow, data: bytes, texts: Mapping[str, str]) -> bytes:
    places, content = workflow.excerpts(workflow.steps) or {}, workflow.document.parse()[0]
    for name, text in texts.items():
        try:
            is_text = isinstance(dig(content, *places[name]), str)
            data = set_value(data, places[name], text if is_text else json.loads(text))
        except (ValueError, CannotEdit) as error:
            raise BadPatch(f"`{name}` cannot take that edit: {error}") from None
    return data
