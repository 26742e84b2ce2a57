"""`import`: stores runs that were recorded elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalbot.engine.evaluator import Evaluator
from evalbot.engine.options import Options
from evalbot.engine.scheduling import for_each
from evalbot.errors import CannotEvaluate, Problem, UsageError
from evalbot.records.importing import from_files, from_n8n
from evalbot.records.importing.formats.source import Naming
from evalbot.records.scorers import apply_scorers
from evalbot.records.store.runs import Store
from evalbot.results.recorded import RecordedRun
from evalbot.spec.project import Project
from evalbot.wording import suggestion


@dataclass(frozen=True)
class Recent:
    url: str
    most: int


@dataclass
class ImportedRuns:
    runs: list[RecordedRun]
    problems: list[Problem]
    unmapped: list[Problem]
    # The ids of those that were stored before, just as they are.
    known: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return 2 if self.problems else 0


async def import_runs(
    root: Path, project: Project, files: Sequence[str], naming: Naming, recent: Recent | None = None
) -> ImportedRuns:
    """Stores the runs in these files, or the `recent` ones of an n8n instance.

    A run that is stored already is replaced if it now reads differently, as with a new map.
    """
    _require_known(naming, project)
    if recent:
        read = await from_n8n(recent.url, recent.most, Options().environ, project, naming)
    else:
        read = from_files(files, project, naming)
    store = Store(root)
    store.prune(project.settings.retention_days)
    stored = store.with_ids({run.id for run in read.runs})
    runs = _one_of_each(read.runs, stored, read.problems)
    done = ImportedRuns(runs, read.problems, read.unmapped)
    for run in runs:
        if old := stored.get(run.id):
            run.created, run.scores, run.source = old.created, old.scores, old.source
        if run == old:
            done.known.add(run.id)
    new = [run for run in runs if run.id not in done.known]
    done.warnings = await _score(root, project, new)
    for run in new:
        try:
            store.save(run)
        except OSError as error:
            raise CannotEvaluate(f"the runs cannot be stored: {error}") from None
    return done


async def _score(root: Path, project: Project, runs: list[RecordedRun]) -> list[str]:
    """Gives each run the scores of its workflow's `scorers`, and returns warnings."""
    scored = {name for name, workflow in project.workflows.items() if workflow.scorers}
    async with Evaluator(root, project, Options()) as evaluator:

        async def score(run: RecordedRun) -> None:
            evaluator.warnings.extend(await apply_scorers(run, project, evaluator.services))

        due = (run for run in runs if run.workflow in scored)
        await for_each(due, score, project.settings.concurrency)
    return evaluator.warnings


def _one_of_each(
    runs: list[RecordedRun], stored: Mapping[str, RecordedRun], problems: list[Problem]
) -> list[RecordedRun]:
    """The last with each id, unless that is one part of a trace and would replace another."""
    by_id: dict[str, RecordedRun] = {}
    for run in runs:
        other = by_id.get(run.id) or stored.get(run.id)
        if other and other.source != run.source and _lacks_steps_of(other, run):
            message = f"other steps of this trace are in `{other.source}`; join the two files"
            problems.append(Problem(run.source, 1, message))
        else:
            by_id[run.id] = run
    return list(by_id.values())


def _lacks_steps_of(other: RecordedRun, run: RecordedRun) -> bool:
    return run.workflow == other.workflow and not other.steps.keys() <= run.steps.keys()


def _require_known(naming: Naming, project: Project) -> None:
    workflows = list(project.workflows.values())
    if naming.workflow is not None:
        workflows = [project.workflow_named(naming.workflow)]
    keys = [key for workflow in workflows for key in workflow.steps]
    for key in naming.steps_by_span.values():
        if key not in keys:
            raise UsageError(f"`--map`: there is no step `{key}`{suggestion(key, keys)}")
