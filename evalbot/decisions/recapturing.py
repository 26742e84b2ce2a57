"""Gives a stale eval the fixtures of the latest run. Its stubs and checks stay."""

from evalbot.decisions.files import edited
from evalbot.decisions.situation import Situation
from evalbot.documents.editing import remove, set_value
from evalbot.drafts.run_fixtures import fixtures_for
from evalbot.errors import UsageError
from evalbot.loading.loader import Loader
from evalbot.plan.fit import fit_of
from evalbot.plan.reads import code_check_reads, rubric_reads
from evalbot.privacy.contacts import Scrubber
from evalbot.records.freshness import lacking
from evalbot.repo.edits import Edits
from evalbot.repo.patched import Patched
from evalbot.results.recorded import RecordedRun
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.values import JsonObject

_KEYS = ("trigger", "inputs", "steps")
MOST_RUNS_TRIED = 10


def recapture(case: Case, situation: Situation) -> tuple[Edits, RecordedRun]:
    """The edits that give the eval a run's fixtures, and that run.

    The run may be of an earlier version of the step, since only what went into it is taken.
    """
    project, key, loader = situation.project, case.spec.step, Loader()
    workflow = project.workflows[case.workflow]
    runs = [run for run in situation.runs if run.workflow == workflow.name]
    record = workflow.how_to_record
    if not runs:
        raise UsageError(f"`{workflow.name}` has no run to take fixtures from; {record}")
    for run in [r for r in runs if not (key and lacking(r, key, workflow))][:MOST_RUNS_TRIED]:
        edits = _with_fixtures(case, Scrubber().mask(_fixtures(case, run, project)), project)
        mended = loader.load(Patched(project.version, edits))
        cases = [other for other in mended.evals.values() if other.id == case.id]
        if edits and cases and all(fit_of(each, mended).status == "current" for each in cases):
            return edits, run
    raise UsageError(f"no run has what `{case.id}` lacks; {record}, or edit `{case.file}`")


def _fixtures(case: Case, run: RecordedRun, project: Project) -> JsonObject:
    key, rubrics = case.spec.step, rubric_reads(case) | code_check_reads(case)
    found = fixtures_for(run, key, project.workflows[case.workflow]) if key else {}
    # What a whole workflow or a rubric reads is taken whole.
    for name, value in (("trigger", run.trigger), ("inputs", run.inputs)):
        if value and (key is None or rubrics.touches(name)):
            found[name] = value
    for name in [*rubrics.named("steps"), *(() if key else case.spec.steps)]:
        if (step := run.steps.get(name)) and name != key and (key or name in case.spec.steps):
            fixture = step.model_dump(include={"status", "error"}, exclude_defaults=True)
            found.setdefault("steps", {})[name] = {"output": step.output} | fixture
    return {name: found[name] for name in _KEYS if name in found}


def _with_fixtures(case: Case, fixtures: JsonObject, project: Project) -> Edits:
    written = case.document.parse()[0]
    following = next((key for key in written if key in ("stubs", "expect", "cases")), None)

    def change(data: bytes) -> bytes:
        for key in _KEYS:
            if key in fixtures:
                data = set_value(data, [key], fixtures[key], before=following)
            elif key in written:
                data = remove(data, [key])
        return data

    return edited(project.version, case.file, change)
