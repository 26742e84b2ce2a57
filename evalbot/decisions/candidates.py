"""The steps that deserve an eval and lack one."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalbot.decisions import fingerprints
from evalbot.decisions.situation import Situation
from evalbot.drafts.fullness import is_empty
from evalbot.plan.reads import condition_reads, steps_under_test
from evalbot.spec.decisions import step_subject
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.step import Step
from evalbot.spec.tools import all_tools
from evalbot.spec.workflow import Workflow

RECENT_RUNS = 10


@dataclass(frozen=True)
class StepCandidate:
    workflow: str
    step: str
    why: str
    # The more, the sooner it should get an eval.
    weight: int = 0


def candidates(situation: Situation, *, asked: bool) -> Iterator[StepCandidate]:
    """The steps that deserve an eval. Unless `asked`, only in workflows that `automatic` allows."""
    project = situation.project
    evals = evals_by_step(project)
    for name, workflow in project.workflows.items():
        if not (asked or project.settings.is_automatic(name)):
            continue
        for key, step in workflow.steps.items():
            if (step.inline_code and not step.reads().paths) or workflow.is_beyond_evals(key):
                continue
            if own := evals.get((name, key)):
                why, weight = _only_empty_outputs(situation, own, name, key), 0
            else:
                why, weight = _without_evals(situation, workflow, key)
            if why and not is_declined(name, key, project):
                yield StepCandidate(name, key, why, weight)


def evals_by_step(project: Project) -> dict[tuple[str, str], list[Case]]:
    """The evals of each step. Drafts and stale evals count, since each is a decision of its own."""
    found: dict[tuple[str, str], list[Case]] = {}
    for case in project.evals.values():
        if case.spec.enabled and (workflow := project.workflows.get(case.workflow)):
            for key in steps_under_test(case, workflow):
                found.setdefault((workflow.name, key), []).append(case)
    return found


def is_declined(workflow: str, step: str, project: Project) -> bool:
    answer = project.answers.get(step_subject(workflow, step))
    if answer is None:
        return False
    return answer.answer == "never" or answer.fingerprint == fingerprints.of_step(
        workflow, step, project
    )


def _without_evals(situation: Situation, workflow: Workflow, key: str) -> tuple[str | None, int]:
    """Why it deserves one. Each reason weighs 1, a prompt 2 more, and a failure 10 more."""
    step, reasons = workflow.steps[key], []
    if step.traits.prompt:
        reasons.append(f"is an {step.kind} step")
    for later, reader in workflow.steps.items():
        if key not in workflow.upstream_of(later):
            continue
        if condition_reads(reader).among("steps", [key]):
            reasons.append(f"feeds the `if` of `{later}`")
        elif reader.reads().among("steps", [key]) and not workflow.is_beyond_evals(later):
            tools = _mutating_tools(reader, situation.project)
            reasons += [f"feeds `{tool}` in `{later}`" for tool in tools[:1]]
    reasons += workflow.consequences(key)
    recent = situation.runs_of(workflow.name, key)[:RECENT_RUNS]
    if failed := sum(run.steps[key].status == "failed" for run in recent):
        reasons.append(f"failed in {failed} of its last {len(recent)} runs")
    weight = len(reasons) + (2 if step.traits.prompt else 0) + 10 * failed
    return f"it has no eval, and {' and '.join(reasons[:3])}" if reasons else None, weight


def _mutating_tools(step: Step, project: Project) -> list[str]:
    """An undeclared tool counts as mutating, as it does in a replay."""
    known = all_tools(project.settings)
    return [t for t in step.reads().named("tools") if t not in known or known[t].mutating]


def _only_empty_outputs(situation: Situation, evals: list[Case], name: str, key: str) -> str | None:
    if any(e.spec.draft or e.spec.step is None or not _covers_empty(e, situation) for e in evals):
        return None
    for run in situation.runs_of(name, key):
        if run.steps[key].status == "succeeded" and not is_empty(run.steps[key].output):
            return f"its evals cover only empty outputs, and {run.id} has a full one"
    return None


def _covers_empty(case: Case, situation: Situation) -> bool:
    """By its last passing replay; before there is one, by what its checks ask for."""
    if result := situation.last_pass(case):
        return is_empty(result.output) and not result.calls
    checks = [check for check in case.spec.expect if check.kind != "status"]
    asked = []
    for check in checks:
        if check.negated or check.kind not in ("equals", "present") or check.given.get("present"):
            return False
        value = check.given.get("equals")
        counts = (check.path or "").startswith("length(") and value == 0
        asked.append([] if counts else value)
    return bool(asked) and is_empty(asked[0] if len(asked) == 1 else asked)
