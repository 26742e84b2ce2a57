"""Pass rate, cost and time from run to run."""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

from evalbot.records.analysis.sampled import Sampled
from evalbot.results import SampleResult, Tally
from evalbot.results.figures import values_of
from evalbot.results.recorded import RecordedRun

MOST_RUNS = 30
# Stored runs are read whole, so large ones make the trend shorter.
MOST_RUNS_READ, MOST_CASES_READ = 200, 50_000


@dataclass(frozen=True)
class Point:
    id: str
    created: datetime
    label: str | None
    samples: Tally
    # Means of the samples that were judged; None if unknown.
    cost_usd: float | None
    seconds: float | None


def point_of(run: Sampled, keys: Collection[str] | None = None) -> Point | None:
    """A run's figures for those cases alone; None if it replayed none of them."""
    samples = []
    for key, of_case in run.cases.items():
        if keys is None or key in keys:
            samples += of_case
    if not samples:
        return None
    facts = run.facts
    tally = Tally(passed=sum(s.outcome == "passed" for s in samples), taken=len(samples))
    label = facts.label or (facts.commit and facts.commit[:7])
    return Point(facts.id, facts.created, label, tally, *means_of(samples))


def means_of(samples: Iterable[SampleResult]) -> tuple[float | None, float | None]:
    """Cost and time."""
    usages = [sample.usage for sample in samples if sample.outcome != "error"]
    costs, times = values_of("cost_usd", usages), values_of("seconds", usages)
    return fmean(costs) if costs else None, fmean(times) if times else None


def other_points(others: Iterable[Sampled], keys: Collection[str]) -> list[Point]:
    """The points of other runs. `others` is newest first."""
    points: list[Point] = []
    cases = 0
    for run in itertools.islice(others, MOST_RUNS_READ):
        points += filter(None, [point_of(run, keys)])
        cases += 1 if isinstance(run.record, RecordedRun) else len(run.record.evals)
        if len(points) == MOST_RUNS or cases >= MOST_CASES_READ:
            break
        # Or two large runs would be held while the next is read.
        del run
    return points
