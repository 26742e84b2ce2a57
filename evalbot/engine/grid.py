"""The figures of a grid: each column's metrics, and how they differ from the first column's."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evalbot.checks.metrics import Metric, metric_named
from evalbot.engine.metrics import CaseSamples, judged, measure
from evalbot.results import EvalResult, Report
from evalbot.results.grid import GridColumn
from evalbot.results.metrics import PASS_RATE, Limits, MetricResult

MOST_SCORES = 12
_OF_USAGE = (
    ("cost_usd", Limits()),
    ("tokens", Limits()),
    ("seconds", Limits(stat="median")),
    ("seconds", Limits(stat="p95")),
)


def measure_columns(columns: Sequence[GridColumn], runs: Sequence[Report]) -> None:
    metrics = list(_metrics(runs))
    first = {result.key: result for result in runs[0].evals}
    for column, run in zip(columns, runs, strict=True):
        replayed = [result for result in run.evals if result.counted]
        alone = [CaseSamples(result.key, [], judged(result.counted)) for result in replayed]
        column.metrics = [_row(column, metric, alone) for metric in metrics]
        if run is not runs[0]:
            pairs = (_pair(first[result.key], result) for result in replayed)
            both = [pair for pair in pairs if pair.base and pair.head]
            column.changes = [_row(column, metric, both) for metric in metrics]


def _row(column: GridColumn, metric: Metric, cases: Sequence[CaseSamples]) -> MetricResult:
    """Limits are the gate's business, and each column's own report has that."""
    return measure(column.name, metric, cases).model_copy(update={"blocks": False, "why": None})


def _pair(first: EvalResult, other: EvalResult) -> CaseSamples:
    asked = any(r.usage.tokens or any(s.models for s in r.counted) for r in (first, other))
    return CaseSamples(other.key, judged(first.counted), judged(other.counted), not asked)


def _metrics(runs: Sequence[Report]) -> Iterator[Metric]:
    """Those that datasets name, then the commonest scores."""
    samples = [sample for run in runs for result in run.evals for sample in result.counted]
    named = {name: own for dataset in runs[0].datasets for name, own in dataset.metrics.items()}
    scored = {
        (score.name, result.key): None
        for result in (result for run in runs for result in run.evals)
        for score in (score for sample in result.counted for score in sample.scores)
        if not isinstance(score.value, str)
    }
    # A judge without a `name` goes by its rubric, which each case may word in its own way.
    least = 2 if len(runs[0].evals) > MOST_SCORES else 1
    common = Counter(name for name, _ in scored).most_common(MOST_SCORES)
    names = dict.fromkeys([PASS_RATE, *named, *(name for name, count in common if count >= least)])
    for name in names:
        if name not in dict(_OF_USAGE):
            yield metric_named(name, named.get(name, Limits()), samples)
    if any(sample.models for sample in samples):
        yield from (metric_named(name, limits) for name, limits in _OF_USAGE[:2])
    yield from (metric_named(name, limits) for name, limits in _OF_USAGE[2:])
