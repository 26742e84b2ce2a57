"""`runs`: what has been recorded and replayed here."""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from evalbot.commands.score import ScoreFilter
from evalbot.records.analysis.sampled import Sampled
from evalbot.records.store.codec import Record
from evalbot.records.store.runs import Store
from evalbot.records.store.scores import given_by_run
from evalbot.results.figures import Average, averages
from evalbot.results.recorded import RecordedRun
from evalbot.spec.project import Project
from evalbot.storage import FOLDER, Storage


@dataclass(frozen=True)
class Listed:
    records: list[Record]
    has_more: bool
    warnings: list[str]
    # Each run's averages, by its id.
    scores: dict[str, dict[str, Average]]


def list_runs(
    root: Path,
    project: Project,
    workflow: str | None,
    limit: int,
    scored: ScoreFilter | None = None,
) -> Listed:
    """Newest first."""
    store = Store(root)
    wanted = (r for r in _records(root, store, project) if not workflow or _is_of(workflow, r))
    given = given_by_run(root, store.warnings)
    averaged = ((r, averages(Sampled(r, given.get(r.id, ())).scores)) for r in wanted)
    admitted = ((r, scores) for r, scores in averaged if scored is None or scored.admits(scores))
    found = list(itertools.islice(admitted, limit + 1))
    records, scores = [r for r, _ in found[:limit]], {r.id: scores for r, scores in found[:limit]}
    return Listed(records, len(found) > limit, store.warnings, scores)


def _records(root: Path, store: Store, project: Project) -> Iterator[Record]:
    """As `store.records`, but a run in a folder too is opened only when its turn comes."""
    if not project.settings.runs:
        return store.records(None, project)
    from evalbot.records.importing.kept import kept_runs

    runs, problems = kept_runs(project, Storage(root / FOLDER))
    store.warnings.extend(dict.fromkeys(map(str, problems)))
    by_id = {run.id: run for run in runs}
    own = sorted((by_id[name] for name in by_id.keys() - store.with_ids(by_id)), reverse=True)
    no_folders = replace(project, settings=project.settings.model_copy(update={"runs": []}))
    both = store.records(None, no_folders), (run.open() for run in own)
    return heapq.merge(*both, key=lambda record: (record.created, record.id), reverse=True)


def _is_of(workflow: str, record: Record) -> bool:
    if isinstance(record, RecordedRun):
        return record.workflow == workflow
    return any(result.workflow == workflow for result in record.evals)
