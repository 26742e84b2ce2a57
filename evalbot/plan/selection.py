"""Which evals a change puts in question."""

import re
from dataclasses import dataclass, field

from evalbot.checks.kind import Need
from evalbot.plan.changes import WorkflowChanges, workflow_changes
from evalbot.plan.fingerprint import (
    embedder_of,
    eval_definition,
    judge_of,
    judging_digest,
    rubric_data,
    sandbox_digest,
)
from evalbot.plan.fit import FitResult, fit_of, fixtures_of, stale
from evalbot.plan.reads import steps_under_test
from evalbot.plan.weakening import how_weakened
from evalbot.results import StepChange, Weakened
from evalbot.results.footprint import Footprint
from evalbot.spec.checks import Check
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.settings import ROLES, Model
from evalbot.spec.workflow import Workflow
from evalbot.values import digest, leaves, with_spellings


@dataclass(frozen=True)
class Selected:
    eval: Case
    fit: FitResult
    # Added, or changed in more than its labels.
    edited: bool
    # Whether what it replays differs between the sides.
    step_changed: bool
    # The head's eval in the base's step keys; None if the base cannot replay it.
    on_base: Case | None
    # Whether the base's own version of the eval was current there.
    was_current: bool
    # Whether replaying the base is worth it just to see if the change fixed the eval.
    base_is_cheap: bool
    # Those of its workflow that behave differently on the head.
    changed_steps: frozenset[str]
    # The base's judge, where the change swaps it and changes the step too.
    old_judge: Model | None
    # Nothing about the eval itself, or about how it is judged, has changed.
    for_its_steps_alone: bool = False

    @property
    def is_runnable(self) -> bool:
        return self.fit.status == "current" and self.eval.spec.state == "on"


@dataclass
class Selection:
    changes: dict[str, WorkflowChanges] = field(default_factory=dict)
    evals: list[Selected] = field(default_factory=list)
    weakened: list[Weakened] = field(default_factory=list)
    # Evals of changed steps whose footprints the change misses.
    spared: list[Case] = field(default_factory=list)
    # By workflow and step, the files that those were once seen to use.
    used: dict[tuple[str, str], Footprint] = field(default_factory=dict)

    @property
    def steps(self) -> list[StepChange]:
        return [step for changes in self.changes.values() for step in changes.steps.values()]


def select(base: Project, head: Project) -> Selection:
    names = sorted({*base.workflows, *head.workflows})
    selection = Selection({name: workflow_changes(name, base, head) for name in names})
    earlier = _earlier_versions(base, head)
    same_sandbox = sandbox_digest(base) == sandbox_digest(head)
    weakened: set[tuple[str, str]] = set()
    lost_aliases = _lost_aliases(base, head)
    changed_steps = {
        name: frozenset(key for key, step in changes.steps.items() if step.change != "renamed")
        for name, changes in selection.changes.items()
    }
    kept = {old.key for old in earlier.values()}
    # Metrics are over all of a dataset's cases, so whatever is true of one selects the rest.
    in_question = {old.id for old in base.evals.values() if old.key not in kept}
    candidates = []
    for case in head.evals.values():
        changes = selection.changes.get(case.workflow) or WorkflowChanges()
        old = earlier.get(case.key)
        edited = old is None or not _same_definition(old, case, changes)
        step_changed = _step_changed(case, changes)
        if old and edited and (how := _how_weakened(old, case, head, changes)):
            weakened.add((case.id, how))
        moved = old is not None and old.file != case.file
        judged_anew = judging_digest(case, base) != judging_digest(case, head)
        if old and judged_anew and rubric_data(case, base) != rubric_data(case, head):
            weakened.add((case.id, "rubric altered"))
        if old and embedder_of(case, base) not in (None, embedder_of(case, head)):
            weakened.add((case.id, "embedding model replaced"))
        answered_anew = head.answers.get(case.key) != base.answers.get(case.key)
        if answered_anew and case.key in head.answers:
            weakened.add((case.id, "ignored"))
        for_its_own_sake = edited or moved or judged_anew or answered_anew
        if step_changed or for_its_own_sake:
            in_question.add(case.id)
        candidates.append((case, changes, old, edited, step_changed, for_its_own_sake))
    for case, changes, old, edited, step_changed, for_its_own_sake in candidates:
        if step_changed or for_its_own_sake or (case.is_measured and case.id in in_question):
            on_base = with_keys(case, {new: old for old, new in changes.renames.items()})
            selection.evals.append(
                Selected(
                    case,
                    _fit_after(case, head, changes, lost_aliases),
                    edited,
                    step_changed,
                    on_base if fit_of(on_base, base).status == "current" else None,
                    was_current=old is not None and fit_of(old, base).status == "current",
                    base_is_cheap=step_changed
                    and same_sandbox
                    and not case.workspace
                    and not _runs_own_code(case, head),
                    changed_steps=changed_steps.get(case.workflow, frozenset()),
                    old_judge=_old_judge(old, case, base, head) if step_changed else None,
                    for_its_steps_alone=step_changed and not for_its_own_sake,
                )
            )
    for old in base.evals.values():
        if old.key not in kept and old.spec.state == "on":
            is_gone = old.id not in head.eval_sources
            how = "deleted" if is_gone else "case removed" if old.case_id else "check altered"
            weakened.add((old.id, how))
    selection.weakened = [Weakened(id=eval_id, how=how) for eval_id, how in sorted(weakened)]
    return selection


def _earlier_versions(base: Project, head: Project) -> dict[str, Case]:
    """The base's version of each of the head's evals, also of one whose file was moved."""
    gone = {digest(eval_definition(e)): e for e in base.evals.values() if e.key not in head.evals}
    found = {}
    for case in head.evals.values():
        if case.key in base.evals:
            found[case.key] = base.evals[case.key]
        elif gone and (old := gone.pop(digest(eval_definition(case)), None)):
            found[case.key] = old
    return found


def _how_weakened(old: Case, new: Case, head: Project, changes: WorkflowChanges) -> str | None:
    old, new = with_keys(old, changes.renames), with_keys(new, changes.renames)
    still_fits = fit_of(old, head).status == "current"
    may_add = not (still_fits and _step_changed(old, changes))
    if how := how_weakened(old, new, may_add_fixtures=may_add):
        return how
    is_repointed = still_fits and old.spec.state == "on" and old.spec.step != new.spec.step
    return "pointed at another step" if is_repointed else None


def _old_judge(old: Case | None, new: Case, base: Project, head: Project) -> Model | None:
    if old is None or not all(Need.MODEL in e.spec.needs for e in (old, new)):
        return None
    if judge_of(old, base) in (None, judge_of(new, head)):
        return None
    return base.settings.model(old.spec.judge_model or "judge")


def _lost_aliases(base: Project, head: Project) -> list[str]:
    """A name that is no longer under `models` would be sent to a provider as a model's."""
    return [
        name
        for name, model in base.settings.models.items()
        if name not in (*head.settings.models, *ROLES, model.model)
    ]


def _asks_for(alias: str, case: Case, workflow: Workflow) -> bool:
    if case.spec.judge_model == alias:
        return True
    for key in steps_under_test(case, workflow):
        step = workflow.steps[key]
        if (prompt := step.traits.prompt) and prompt.model == alias:
            return True
        if (code := step.inline_code) and step.reads().touches("models"):
            given = (value for _, value in leaves(fixtures_of(case, workflow)))
            if re.search(f"[\"'`]{re.escape(alias)}[\"'`]", code.source) or alias in given:
                return True
    return False


def _same_definition(old: Case, new: Case, changes: WorkflowChanges) -> bool:
    """Following a step's rename is no edit."""
    if old.has_spec_of(new) and not new.workspace:
        return True
    before, after = (eval_definition(with_keys(e, changes.renames)) for e in (old, new))
    return digest(with_spellings(before)) == digest(with_spellings(after))


def _step_changed(case: Case, changes: WorkflowChanges) -> bool:
    key = case.spec.step
    if key is None:
        return bool(changes)
    reads_a_renamed = any(key in changes.steps[new].read_by for new in changes.renames.values())
    return key in changes.steps or key in changes.renames or reads_a_renamed


def _runs_own_code(case: Case, project: Project) -> bool:
    """It needs a sandbox with each side's files, and may call a model."""
    workflow = project.workflows.get(case.workflow)
    return workflow is not None and any(
        workflow.steps[key].traits.app
        for key in steps_under_test(case, workflow)
        if key in workflow.steps
    )


def _fit_after(
    case: Case, head: Project, changes: WorkflowChanges, lost_aliases: list[str]
) -> FitResult:
    """Like `fit_of`, with what only the change can tell."""
    key = case.spec.step
    if key in changes.renames:
        renamed = f"`{key}` was renamed; write `step: {changes.renames[key]}`"
        return FitResult("orphaned", reason=renamed)
    found = fit_of(case, head)
    if found.status != "current":
        return found
    workflow = head.workflows[case.workflow]
    for alias in lost_aliases:
        if _asks_for(alias, case, workflow):
            reason = f"it still asks for the model `{alias}`, which is no longer under `models`"
            return FitResult("stale", reason=reason)
    for reader in steps_under_test(case, workflow):
        named = workflow.steps[reader].reads().named("steps")
        if lost := [other for other in changes.lost_upstream.get(reader, ()) if other in named]:
            reason = f"`{reader}` still reads `{lost[0]}`, which no longer runs before it"
            return FitResult("stale", stale(("steps", other) for other in lost).missing, reason)
    return found


def with_keys(case: Case, keys: dict[str, str]) -> Case:
    """The eval as it is written on the other side of a rename, with the step keys mapped."""
    if not keys:
        return case
    spec = case.spec
    renamed = {
        "step": spec.step and keys.get(spec.step, spec.step),
        "steps": {keys.get(key, key): fixture for key, fixture in spec.steps.items()},
        "expect": [_check_with_keys(check, keys) for check in spec.expect],
    }
    return case.having(**renamed)


def _check_with_keys(check: Check, keys: dict[str, str]) -> Check:
    if check.step:
        return Check.of(check.given | {"step": keys.get(check.step, check.step)})
    if not check.mentions.steps:
        return check
    renamed = [keys.get(key, key) for key in check.mentions.steps]
    value = renamed if isinstance(check.rule.value, list) else renamed[0]
    return Check.of(check.given | {check.kind: value})
