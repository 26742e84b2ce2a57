"""Whether an eval can be replayed as written."""

from collections.abc import Iterable

from msgspec import Struct

from evalbot.plan.paths import Reads, first_gap, show
from evalbot.plan.reads import condition_reads, rubric_reads, steps_under_test
from evalbot.results import Fit
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow
from evalbot.values import JsonObject, KeyPath
from evalbot.wording import quoted_names, suggestion


class FitResult(Struct, frozen=True):
    status: Fit = "current"
    missing: tuple[str, ...] = ()
    reason: str | None = None


CURRENT = FitResult()


def stale(paths: Iterable[KeyPath]) -> FitResult:
    missing = tuple(sorted(set(map(show, paths))))
    listed = quoted_names(missing)
    return FitResult("stale", missing, f"the eval has no fixture for {listed}")


def fixtures_of(case: Case, workflow: Workflow) -> JsonObject:
    """The names that a step sees, with only those artifacts that the eval holds."""
    spec, inputs = case.spec, workflow.inputs | case.spec.inputs
    if case.workspace and case.workspace.task is not None:
        inputs |= {"task": case.workspace.task}
    if spec.scenario:
        inputs |= {"messages": [{"role": "user", "content": ""}], "state": spec.scenario.state}
    return {
        "trigger": spec.trigger,
        "inputs": inputs,
        "steps": {key: fixture.as_seen() for key, fixture in spec.steps.items()},
        "artifacts": dict(spec.artifacts),
    }


def fit_of(case: Case, project: Project) -> FitResult:
    workflow, key = project.workflows.get(case.workflow), case.spec.step
    if workflow is None:
        hint = _likely_workflow(case, project)
        return FitResult("orphaned", reason=f"there is no workflow `{case.workflow}`{hint}")
    if key is not None and key not in workflow.steps:
        hint = _likely_step(case, workflow)
        return FitResult("orphaned", reason=f"`{workflow.name}` has no step `{key}`{hint}")
    if case.lacks:
        reason = f"`$from` reads `{case.lacks}`; add `cases`, or run it with --dataset"
        return FitResult("stale", (case.lacks,), reason)
    running = steps_under_test(case, workflow)
    if not running:
        return FitResult("stale", reason="every step has a fixture, so none would run")

    reads = rubric_reads(case)
    for step in (workflow.steps[key] for key in running):
        if key is None and step.condition:
            reads |= condition_reads(step) | Reads(step.reads().paths)
        else:
            reads |= step.reads()
    produced = running if key is None else []
    missing = _missing(reads, fixtures_of(case, workflow), produced, project)
    return stale(missing) if missing else CURRENT


def _missing(
    reads: Reads, known: JsonObject, produced: list[str], project: Project
) -> list[KeyPath]:
    absent = [key for key in reads.named("steps") if key not in (*known["steps"], *produced)]
    missing: list[KeyPath] = [("steps", key) for key in absent]
    for path in reads.required:
        root, key = path[0], path[1] if path[1:] else None
        if root == "steps" and key not in known["steps"]:
            continue
        if root == "artifacts" and key not in known["artifacts"] and key in project.artifact_files:
            continue
        if first_gap(known, path) is not None:
            missing.append(path)
    return missing


def _likely_workflow(case: Case, project: Project) -> str:
    hosts = [name for name, w in project.workflows.items() if case.spec.step in w.steps]
    near = suggestion(case.workflow, project.workflows)
    return f"; did you mean `{hosts[0]}`?" if len(hosts) == 1 else near


def _likely_step(case: Case, workflow: Workflow) -> str:
    """By spelling, else the one step that reads just what the eval has fixtures for."""
    if near := suggestion(str(case.spec.step), workflow.steps):
        return near
    fixtures = sorted(case.spec.steps)
    alike = [k for k, step in workflow.steps.items() if step.reads().named("steps") == fixtures]
    return f"; did you mean `{alike[0]}`?" if fixtures and len(alike) == 1 else ""
