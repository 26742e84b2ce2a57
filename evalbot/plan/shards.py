"""Spreads evals over jobs, so that an eval's shard does not depend on what else is selected."""

from collections.abc import Sequence

from evalbot.checks.kind import Need
from evalbot.errors import UsageError
from evalbot.plan.fingerprint import eval_definition, step_fingerprint
from evalbot.plan.reads import steps_under_test
from evalbot.results import Shard
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.values import Json, digest


def parse_shard(text: str) -> tuple[int, int]:
    index, _, count = text.strip().partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise UsageError(f"`{text}` is not a shard; write I/N, from 1/4 to 4/4")
    return int(index), int(count)


def shard_of(index: int, count: int, evals: Sequence[Case], project: Project) -> Shard:
    """A shard, with a digest that is equal only for shards of the same work on the same files."""
    work: list[Json] = sorted(case.key for case in evals)
    # A report names its commit. Untracked files may be other shards' reports.
    if (version := project.version).sha is None:
        work.append(sorted(version.blob_ids(filter(version.is_tracked, version.modes())).items()))
        work += map(eval_definition, evals)
        for name, workflow in sorted(project.workflows.items()):
            steps = workflow.steps.values()
            work.append([name, [step_fingerprint(s, workflow, project).digests for s in steps]])
    return Shard(index=index, count=count, selection=digest(work)[:16])


def is_in(shard: Shard, case: Case, project: Project, *, pooled: bool) -> bool:
    """`pooled` keeps together those evals of a step whose samples a check pools."""
    together = pooled and (case.is_measured or _involves_a_model(case, project))
    unit = [case.workflow, case.spec.step] if together else case.key
    return int(digest(unit), 16) % shard.count == shard.index - 1


def _involves_a_model(case: Case, project: Project) -> bool:
    workflow = project.workflows.get(case.workflow)
    keys = steps_under_test(case, workflow) if workflow else []
    steps = [workflow.steps[key] for key in keys if workflow and key in workflow.steps]
    asks = any(step.may_ask_a_model() for step in steps)
    scenario = case.spec.scenario
    return (
        asks
        or bool(scenario and scenario.prompt)
        or bool(case.spec.needs & {Need.MODEL, Need.EMBEDDINGS})
    )
