"""Whether a recorded run still says something about a step as it is now."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

from evalbot.plan.fingerprint import step_fingerprint
from evalbot.plan.paths import first_gap, show
from evalbot.results.recorded import RecordedRun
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
    """The runs in which the step ran as it is now, whether it succeeded or failed."""
    ran = [run for run in runs if run.workflow == workflow.name and step_key in run.steps]
    # A fork repeats the steps of another run, or tries a change that was never made.
    ran = [run for run in ran if run.steps[step_key].ran and not run.fork]
    now = behaviour_of(step_key, workflow, project) if ran else None
    return [
        run
        for run in ran
        if run.steps[step_key].fingerprint in (now, None) and not lacking(run, step_key, workflow)
    ]


def following_renames(runs: Iterable[RecordedRun], project: Project) -> Iterator[RecordedRun]:
    """The runs with each step under its present key, where its fingerprint tells which that is."""

    @functools.cache
    def behaviour(workflow: str, key: str) -> str:
        return behaviour_of(key, project.workflows[workflow], project)

    for run in runs:
        workflow = project.workflows.get(run.workflow)
        gone = [key for key in run.steps if workflow and key not in workflow.steps]
        come = [key for key in workflow.steps if key not in run.steps] if workflow and gone else []
        pairs = [
            (old, new)
            for old, new in itertools.product(gone, come)
            if run.steps[old].fingerprint == behaviour(run.workflow, new)
        ]
        seen = Counter(key for pair in pairs for key in pair)
        if renames := {old: new for old, new in pairs if seen[old] == seen[new] == 1}:
            steps = {renames.get(key, key): step for key, step in run.steps.items()}
            yield run.model_copy(update={"steps": steps})
        else:
            yield run


def lacking(run: RecordedRun, step_key: str, workflow: Workflow) -> list[str]:
    """What the step is sure to read, and the run does not hold."""
    reads, known = workflow.steps[step_key].reads(), seen_by(step_key, run, workflow)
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
