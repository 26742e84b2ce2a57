"""`draft`: new evals from recorded runs, or for the untested lines of a change."""

from dataclasses import dataclass, field
from pathlib import Path

from evalbot.commands.decisions import situation_of
from evalbot.decisions.candidates import candidates
from evalbot.decisions.situation import Situation
from evalbot.drafts.draft import Draft
from evalbot.drafts.drafting import draft_step
from evalbot.drafts.filing import content_of, free_id
from evalbot.drafts.untested import draft_for_untested
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.options import Options
from evalbot.errors import UsageError
from evalbot.plan.selectors import split_address
from evalbot.privacy.masker import masked_answer
from evalbot.repo.edits import Edits
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.results import Report
from evalbot.results.drafts import DraftedStep, DraftReport, WrittenDraft
from evalbot.spec.project import Project
from evalbot.wording import suggestion


@dataclass
class Drafted:
    report: DraftReport
    edits: Edits = field(default_factory=dict)
    # By the path of its file.
    drafts: dict[str, Draft] = field(default_factory=dict)


async def draft(
    repository: Repository,
    version: Version,
    target: str | None,
    options: Options,
    *,
    asked: bool = True,
    base: Version | None = None,
) -> Drafted:
    """Drafts evals.

    `target` is `workflow:step`, or a workflow whose candidates are meant; None means all. A job
    that nobody `asked` leaves out the workflows that `automatic` does. With a `base`, the
    candidates are the steps that the change leaves uncovered.
    """
    situation, warnings = situation_of(repository, version)
    if target and asked and not base and (outlined := _skeleton(situation, target)):
        outlined.report.warnings += warnings
        return outlined
    report = None
    if base:
        from evalbot.commands.check import check

        report = await check(repository, base, version, options, "off")
    steps = _steps(situation, target, asked, report)
    drafted = await draft_steps(repository.root, situation, steps, options, report)
    if report and (report.error or report.totals.error or report.totals.failed):
        warnings = [*warnings, "not every eval passes, which may hide gaps; see `evalbot check`"]
    drafted.report.warnings += warnings
    return drafted


async def draft_steps(
    root: Path,
    situation: Situation,
    steps: list[tuple[str, str]],
    options: Options,
    checked: Report | None = None,
) -> Drafted:
    """A step with lines that the `checked` change left untested gets drafts that reach those."""
    project = situation.project
    untested = [mark for mark in checked.marks if mark.tested is False] if checked else []
    drafted = Drafted(DraftReport(steps=[DraftedStep(workflow=w, step=s) for w, s in steps]))
    existing = project.version.files("evals")
    async with Evaluator(root, project, options, len(steps)) as evaluator:
        for told in drafted.report.steps:
            drafts = await draft_for_untested(evaluator, told, untested)
            if drafts is None:
                drafts = await draft_step(evaluator, told, situation.runs)
            for made in drafts:
                written = _described(made, free_id(made, [*existing, *drafted.edits]))
                told.drafts.append(written)
                drafted.edits[written.file], drafted.drafts[written.file] = content_of(made), made
            evaluator.on_done()
    drafted.report.warnings = evaluator.warnings
    drafted.report.cost_usd = evaluator.totals.assistant_cost_usd
    drafted.report = masked_answer(drafted.report)
    return drafted


def uncovered_steps(checked: Report, project: Project) -> list[tuple[str, str]]:
    return [
        (gap.workflow, gap.step)
        for gap in checked.uncovered
        if gap.workflow in project.workflows and gap.step in project.workflows[gap.workflow].steps
    ]


def _skeleton(situation: Situation, name: str) -> Drafted | None:
    """For a workflow that has no run, and no eval of the whole."""
    project = situation.project
    workflow = project.workflows.get(name)
    has_eval = any((e.workflow, e.spec.step) == (name, None) for e in project.evals.values())
    if workflow is None or has_eval or any(run.workflow == name for run in situation.runs):
        return None
    if (spec := workflow.skeleton()) is None:
        return None
    made = Draft(name, next(iter(spec["steps"])), "skeleton", spec, "", [], passes=False)
    written = _described(made, free_id(made, project.version.files("evals")))
    note = "fill in each TODO, and say with `called` and `with` what has to be sent"
    told = DraftedStep(workflow=name, step=made.step, drafts=[written], notes=[note])
    return Drafted(DraftReport(steps=[told]), {written.file: content_of(made)})


def _steps(
    situation: Situation, target: str | None, asked: bool, checked: Report | None
) -> list[tuple[str, str]]:
    name, key = split_address(target or "", situation.project)
    steps = {} if target is None else situation.project.workflow_named(name).steps
    if not key:
        if checked:
            found = uncovered_steps(checked, situation.project)
        else:
            found = [(c.workflow, c.step) for c in candidates(situation, asked=asked)]
        return [(workflow, step) for workflow, step in found if name in ("", workflow)]
    if key not in steps:
        raise UsageError(f"`{name}` has no step `{key}`{suggestion(key, steps)}")
    return [(name, key)]


def _described(made: Draft, eval_id: str) -> WrittenDraft:
    return WrittenDraft(
        id=eval_id,
        file=f"evals/{eval_id}.yaml",
        run=made.run_id,
        checks=[check for case in made.spec.get("cases", [made.spec]) for check in case["expect"]],
        catches=made.catches,
        killed=made.killed,
        mutants=made.mutants,
        passes=made.passes,
    )
