"""`runs`: what has been recorded and replayed here."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from evalbot.commands.score import ScoreFilter
from evalbot.records.analysis.sampled import Sampled
from evalbot.records.store.codec import Record
from evalbot.records.store.runs import Store
from evalbot.records.store.scores import given_by_run
from evalbot.results.figures import Average, averages
from evalbot.results.recorded import RecordedRun
from evalbot.spec.project import Project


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
    wanted = (r for r in store.records(None, project) if not workflow or _is_of(workflow, r))
    given = given_by_run(root, store.warnings)
    averaged = ((r, averages(Sampled(r, given.get(r.id, ())).scores)) for r in wanted)
    admitted = ((r, scores) for r, scores in averaged if scored is None or scored.admits(scores))
    found = list(itertools.islice(admitted, limit + 1))
    records, scores = [r for r, _ in found[:limit]], {r.id: scores for r, scores in found[:limit]}
    return Listed(records, len(found) > limit, store.warnings, scores)


def _is_of(workflow: str, record: Record) -> bool:
    if isinstance(record, RecordedRun):
        return record.workflow == workflow
    return any(result.workflow == workflow for result in record.evals)
