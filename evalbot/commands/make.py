"""`make`: an eval from a recorded run."""

import functools
import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

from evalbot.commands.make_whole import WholeEval
from evalbot.commands.pinned_replay import carried
from evalbot.documents.document import Document
from evalbot.documents.writing import to_yaml
from evalbot.drafts import expecting
from evalbot.drafts.fullness import is_empty
from evalbot.drafts.run_fixtures import fixtures_for
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.options import Options
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Subject
from evalbot.errors import UsageError
from evalbot.loading.loader import YAML_SUFFIXES
from evalbot.privacy.contacts import Scrubber
from evalbot.privacy.masker import masked_answer
from evalbot.records.freshness import following_renames, lacking, runs_of
from evalbot.records.store.runs import Store
from evalbot.repo.edits import Edits
from evalbot.results.recorded import RecordedRun, RecordedStep
from evalbot.spec.evals import Case, EvalFile
from evalbot.spec.project import Project
from evalbot.spec.validation import validate
from evalbot.spec.workflow import Workflow
from evalbot.values import JsonObject, same
from evalbot.wording import suggestion


@dataclass
class Made:
    id: str
    file: str
    run: str
    text: str = ""
    warnings: list[str] = field(default_factory=list)

    @property
    def edits(self) -> Edits:
        return {self.file: self.text.encode()}


async def make(
    root: Path, project: Project, address: str, key: str | None, name: str | None, options: Options
) -> Made:
    store = Store(root)
    [run] = following_renames([store.find(address, "recorded", project)], project)
    workflow = project.workflow_named(run.workflow)
    if key is None and len(workflow.steps) > 1:
        return await _make_whole(root, project, run, name, options)
    key = next(iter(workflow.steps)) if key is None else key
    run = await carried(root, project, run, key, options)
    _require_usable(run, key, workflow, project, store)
    eval_id = f"{workflow.name}/{_name(name, key, run)}"
    made = Made(eval_id, _free_path(eval_id, project), run.id)
    if not runs_of(key, workflow, project, [run]):
        made.warnings.append(f"`{key}` has changed since this run")

    fixtures, recorded = _scrubbed(fixtures_for(run, key, workflow), run.steps[key])
    step = workflow.steps[key]
    is_exact = not (step.may_ask_a_model() or run.steps[key].asked_a_model)

    def write(checks: list[JsonObject]) -> Case:
        return _write(made, run, fixtures | {"expect": checks})

    checks = _checks(recorded, fixtures, is_exact)
    if step.traits.app and _asked_no_model(run.steps[key]):
        exact = expecting.exact_checks(recorded.output, recorded.calls)
        sample = await _replay(write(exact), root, project, options, made.warnings)
        # Times and ids differ in each replay.
        checks = [check for index, check in enumerate(exact) if index in sample.passes] or checks
        if not sample.passes and sample.reason:
            made.warnings.append(f"the checks are loose, as the replay failed: {sample.reason}")
    case = write(checks)
    if is_exact:
        sample = await _replay(case, root, project, options, made.warnings)
        if sample.outcome == "failed":
            recorded = _as_recorded(sample)
            case = write(_without_secrets(recorded, fixtures))
            made.warnings.append(
                "on the scrubbed fixtures the step does not give what the run recorded, "
                "so the checks hold what it gives now"
            )
        elif sample.outcome != "passed":
            made.warnings.append(f"the eval could not be tried: {sample.reason}")
    made.warnings += _warnings(recorded, case)
    made.warnings = masked_answer(made.warnings)
    return made


async def _make_whole(
    root: Path, project: Project, run: RecordedRun, name: str | None, options: Options
) -> Made:
    eval_id = f"{run.workflow}/{_name(name, 'whole', run)}"
    made = Made(eval_id, _free_path(eval_id, project), run.id)
    if run.error:
        raise UsageError(f"{run.id} did not get to its end: {run.error}")
    async with Evaluator(root, project, options) as evaluator:
        write = functools.partial(_write, made, run)
        await WholeEval(
            run, project.workflows[run.workflow], evaluator, write, made.warnings
        ).make()
    made.warnings = masked_answer(made.warnings + evaluator.warnings)
    return made


def _write(made: Made, run: RecordedRun, keys: JsonObject) -> Case:
    description = f"Made from {run.id} ({posixpath.basename(run.source)})"
    made.text = to_yaml({"description": description} | keys)
    document = Document(made.file, made.text)
    return Case(made.id, run.workflow, document, validate(document, EvalFile))


def _require_usable(
    run: RecordedRun, key: str, workflow: Workflow, project: Project, store: Store
) -> None:
    if key not in workflow.steps:
        hint = suggestion(key, workflow.steps) or f"; it has {', '.join(workflow.steps)}"
        raise UsageError(f"{run.id} is a run of `{workflow.name}`, which has no step `{key}`{hint}")
    if key not in run.steps or not run.steps[key].ran:
        why = f"`{key}` did not run in {run.id}"
    elif missing := lacking(run, key, workflow):
        why = f"{run.id} does not hold `{missing[0]}`, which `{key}` reads"
    else:
        return
    if others := runs_of(key, workflow, project, store.recorded(project)):
        raise UsageError(f"{why}; try {others[0].id}")
    raise UsageError(
        f"{why}; record a run that reaches it with `evalbot exec {workflow.name} --trigger JSON`, "
        "or `evalbot import FILE`"
    )


def _name(given: str | None, key: str, run: RecordedRun) -> str:
    if given is None:
        return re.sub(r"[\W_]+", "-", f"{key[:60]}-{run.id[-4:]}").strip("-").lower()
    name = re.sub(r"\.ya?ml$", "", given)
    if not re.fullmatch(r"\w[\w.-]{0,99}(/\w[\w.-]{0,99})*", name):
        raise UsageError("`--name` takes letters, digits, `.`, `_` and `-`, as in `double-charge`")
    return name


def _free_path(eval_id: str, project: Project) -> str:
    paths = [f"evals/{eval_id}{suffix}" for suffix in YAML_SUFFIXES]
    for path in paths:
        if project.version.link_target(path) or project.version.exists(path):
            raise UsageError(f"{path} exists already; choose another `--name`")
    return paths[0]


def _scrubbed(fixtures: JsonObject, step: RecordedStep) -> tuple[JsonObject, RecordedStep]:
    """All at once, so that a value gets the same stand-in in a fixture and in a check."""
    used = RecordedStep(output=step.output, status=step.status, error=step.error, calls=step.calls)
    return Scrubber().mask((fixtures, used))


def _asked_no_model(step: RecordedStep) -> bool:
    """Of a step that succeeded. An import does not tell, since it need not hold the model calls."""
    return step.status == "succeeded" and step.fingerprint is not None and not step.usage.turns


def _checks(step: RecordedStep, fixtures: JsonObject, is_exact: bool) -> list[JsonObject]:
    if step.status == "failed":
        return expecting.failure_checks(step.error)
    if is_exact:
        return expecting.exact_checks(step.output, step.calls)
    return expecting.loose_checks(step.output, step.calls, fixtures)


def _without_secrets(step: RecordedStep, fixtures: JsonObject) -> list[JsonObject]:
    """The exact checks, less those on a secret that the step's own code holds."""
    harmless = _checks(masked_answer(step), fixtures, is_exact=True)
    checks = [check for check in _checks(step, fixtures, is_exact=True) if check in harmless]
    return checks or [{"status": step.status}]


async def _replay(
    case: Case, root: Path, project: Project, options: Options, warnings: list[str]
) -> Sample:
    """Costs nothing: with the cache as the only source, no model is asked and no tool called."""
    async with Evaluator(root, project, options) as evaluator:
        sample = await evaluator.sample(Subject(case, project), "only")
    warnings += evaluator.warnings
    return sample


def _as_recorded(sample: Sample) -> RecordedStep:
    if sample.reason:
        return RecordedStep(status="failed", error=sample.reason)
    return RecordedStep(output=sample.output, calls=sample.calls)


def _warnings(step: RecordedStep, case: Case) -> list[str]:
    if step.status == "failed":
        return ["the step failed, and the eval expects that; if it is a bug, edit `expect`"]
    if is_empty(step.output) and not step.calls:
        return ["the output is empty, so the eval says little; make one from a fuller run too"]
    if all(
        same(check.given.get("matches"), expecting.SAYS_SOMETHING) for check in case.spec.expect
    ):
        return ["the checks only ask for some text; add a `judge` that says what a good answer is"]
    return []
