"""Whether a recorded run still says something about a step as it is now."""

from collections.abc import Iterable

from evalbot.plan.fingerprint import step_fingerprint
from evalbot.plan.paths import first_gap, show
from evalbot.plan.reads import step_reads
from evalbot.records.recorded import RecordedRun
from evalbot.spec.project import Project
from evalbot.spec.workflow import Workflow
from evalbot.values import JsonObject, digest


def behaviour_of(step_key: str, workflow: Workflow, project: Project) -> str:
    """The step's fingerprint, less what only decides whether, where and for how long it runs."""
    step = workflow.steps[step_key].model_copy(update={"condition": None, "timeout": None})
    whole = step_fingerprint(step, workflow, project)
    parts = [p for p in sorted(whole.digests.items()) if not p[0].startswith(("sandbox", "setup "))]
    return digest([parts, whole.watched.ids() if whole.watched else []])


def runs_of(
    step_key: str, workflow: Workflow, project: Project, runs: Iterable[RecordedRun]
) -> list[RecordedRun]:
    """Those in which the step ran as it is now, whether it succeeded or failed."""
    ran = [run for run in runs if run.workflow == workflow.name and step_key in run.steps]
    # A fork repeats the steps of another run, or tries a change that was never made.
    ran = [run for run in ran if run.steps[step_key].ran and not run.fork]
    now = behaviour_of(step_key, workflow, project) if ran else None
    return [
        run
        for run in ran
        if run.steps[step_key].fingerprint in (now, None) and not lacking(run, step_key, workflow)
    ]


def lacking(run: RecordedRun, step_key: str, workflow: Workflow) -> list[str]:
    """What the step is sure to read, and the run does not hold."""
    reads, known = step_reads(workflow.steps[step_key]), seen_by(step_key, run, workflow)
    needed = {("steps", key) for key in reads.named("steps")} | reads.required
    gaps = {path for path in needed if path[0] in known and first_gap(known, path) is not None}
    # Code may read any field of a step, and a prompt gave away only some.
    partial = {("steps", key) for key, step in run.steps.items() if step.inferred}
    return sorted(map(show, gaps | (partial & reads.paths)))


def seen_by(step_key: str, run: RecordedRun, workflow: Workflow) -> JsonObject:
    """`trigger`, `inputs` and `steps`, as they stood when the step began."""
    upstream = {key: run.steps[key] for key in workflow.upstream_of(step_key) if key in run.steps}
    upstream |= run.steps[step_key].saw if step_key in run.steps else {}
    return {
        "trigger": run.trigger,
        "inputs": workflow.inputs | run.inputs,
        "steps": {
            key: {"output": step.output, "status": step.status, "error": step.error}
            for key, step in upstream.items()
        },
    }
