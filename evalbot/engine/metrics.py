"""The report's `metrics`: those that datasets ask for, and any other that changed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from evalbot.checks.confusion import Rates
from evalbot.checks.metrics import BUILT_IN, Measured, Metric, ScoreMetric, metric_named
from evalbot.engine.intervals import LEVEL, Pair, Shift, is_above, shift_of, value_of
from evalbot.results import EvalResult, Report
from evalbot.results.metrics import (
    PASS_RATE,
    DatasetResult,
    Limits,
    MetricResult,
    MetricVerdict,
    allowance,
)
from evalbot.wording import plural, suggestion

# Where only failures were replayed on the base, the head would look worse than it is.
_LEAST_PAIRED = 0.9
_USAGE = ("cost_usd", "tokens")


class CaseSamples(NamedTuple):
    """The samples of one case that were judged."""

    name: str
    base: Sequence[Measured]
    head: Sequence[Measured]
    is_exact: bool = False
    has_erred: bool = False

    @property
    def flip(self) -> int:
        """1 if it has come to pass, -1 if it has come to fail: by half its samples or more."""
        if not (self.base and self.head):
            return 0
        base, head = (fmean(s.outcome == "passed" for s in side) for side in self[1:3])
        return (head - base >= 0.5) - (base - head >= 0.5)


def judged(samples: Iterable[Measured]) -> list[Measured]:
    return [sample for sample in samples if sample.outcome in ("passed", "failed")]


def pairs_of(metric: Metric, cases: Iterable[CaseSamples]) -> list[Pair]:
    pairs = (Pair(_seen(metric, c.base), _seen(metric, c.head), c.is_exact) for c in cases)
    return [pair for pair in pairs if pair.base and pair.head]


def metrics_of(report: Report) -> list[MetricResult]:
    by_eval = report.by_eval()
    rows: list[MetricResult] = []
    for dataset in report.datasets:
        results = by_eval.get(dataset.id, [])
        # A shard may have a part of it, and then `merge` tells.
        if len(results) == dataset.cases and any(r.outcome != "skipped" for r in results):
            rows += rows_of(dataset, results, is_a_check=report.command == "check")
    if report.command == "check" and not report.shard:
        asked = {(row.eval, row.name) for row in rows}
        rows += _unasked(by_eval, asked)
    return rows


def rows_of(
    dataset: DatasetResult, results: Sequence[EvalResult], *, is_a_check: bool
) -> Iterator[MetricResult]:
    """Each metric over all cases, and then over each slice."""
    cases = [_samples_of(result) for result in results]
    samples = [sample for case in cases for sample in case.head]
    slices: defaultdict[str, list[CaseSamples]] = defaultdict(list)
    for result, case in zip(results, cases, strict=True):
        if result.slice is not None:
            slices[result.slice].append(case)
    for name, limits in dataset.metrics.items():
        metric = metric_named(name, limits, samples)
        row = measure(dataset.id, metric, cases)
        if row.head is None and samples:
            row.why = _why_no_value(name, samples)
        elif is_a_check and _is_unheld(row, limits, cases):
            lacking = plural(row.cases - row.unmeasured - row.paired, "case")
            row.why = f"the base has no value for {lacking}, and it has no `min` or `max`"
        if name == PASS_RATE:
            _hold_failures(row, dataset, is_a_check=is_a_check)
        row.blocks = row.blocks and results[0].state == "on"
        yield row
        for value, own in sorted(slices.items()):
            if not metric.suits_a_slice([sample for case in own for sample in case.head]):
                continue
            part = _row(dataset.id, metric, own, LEVEL / len(slices))
            part.slice = value
            yield part


def measure(subject: str, metric: Metric, cases: Sequence[CaseSamples]) -> MetricResult:
    """A metric's row, held to its limits."""
    row, limits = _row(subject, metric, cases, LEVEL), metric.limits
    if (head := row.head) is None:
        return row
    broken = None
    # An outage is no failure, and keeps the gate shut by itself.
    if not any(case.has_erred for case in cases):
        if limits.min is not None and is_above(limits.min, head):
            broken = f"under its `min` of {limits.min:g}"
        elif limits.max is not None and is_above(head, limits.max):
            broken = f"over its `max` of {limits.max:g}"
    if limits.blocks_when_worse and row.verdict == "worse":
        broken = "worse than the base by more than noise"
    if row.base is not None and row.interval:
        low, high = row.interval
        change = (low + high) / 2
        for key, moved, is_clear in (
            ("max_drop", -change, high < 0),
            ("max_rise", change, low > 0),
        ):
            limit = getattr(limits, key)
            if limit is not None and is_above(moved, allowance(limit, row.base)):
                past = f"past its `{key}` of {limit if isinstance(limit, str) else f'{limit:g}'}"
                row.why = f"{past}, which may be noise"
                broken = broken or (past if is_clear else None)
    if broken:
        row.blocks, row.why = True, broken
    return row


def _row(subject: str, metric: Metric, cases: Sequence[CaseSamples], level: float) -> MetricResult:
    row = MetricResult(eval=subject, name=metric.name, stat=metric.limits.stat, unit=metric.unit)
    heads = [_seen(metric, case.head) for case in cases]
    pairs = pairs_of(metric, cases)
    row.cases, row.unmeasured, row.paired = len(cases), heads.count([]), len(pairs)
    if metric.name == PASS_RATE:
        heads = [own or [0.0] for own in heads]
        flips = [(case.name, case.flip) for case in cases]
        row.gained, row.lost = ([name for name, flip in flips if flip == way] for way in (1, -1))
    if any(heads):
        row.head = value_of(metric, list(filter(None, heads)))
    lost = sum(bool(_seen(metric, c.base)) for c in cases if not _seen(metric, c.head))
    if pairs:
        shift = shift_of(metric, pairs)
        row.base, row.interval = shift.base, shift.interval(level)
        row.verdict = _verdict(metric, shift, row.interval)
    if row.verdict != "worse" and (lost or any(case.has_erred for case in cases)):
        row.verdict = "unknown"
    if lost:
        row.why = f"{plural(lost, 'case')} had a value on the base, and none on the head"
    return row


def _verdict(metric: Metric, shift: Shift, interval: tuple[float, float]) -> MetricVerdict:
    if interval[0] <= 0 <= interval[1]:
        return "noise" if shift.change else "same"
    return "better" if (shift.change > 0) == metric.higher_is_better else "worse"


def _seen(metric: Metric, samples: Sequence[Measured]) -> list[Any]:
    return [observed for observed in map(metric.observe, samples) if observed is not None]


def _samples_of(result: EvalResult, *, with_resamples: bool = False) -> CaseSamples:
    """Resamples follow a failure, so among other cases they would skew a mean."""
    replays = [r for r in result.replays if with_resamples or not r.resampled]
    base, head = (judged(r for r in replays if r.side == side) for side in ("base", "head"))
    has_erred = result.outcome == "error"
    return CaseSamples(
        result.case or result.id, base, [] if has_erred else head, result.exact, has_erred
    )


def _is_unheld(row: MetricResult, limits: Limits, cases: Sequence[CaseSamples]) -> bool:
    """Whether something is held neither to the base nor to a bound, as in a new step."""
    if row.why or limits.min is not None or limits.max is not None:
        return False
    if row.name == PASS_RATE:
        return any(s.outcome == "failed" for case in cases if not case.base for s in case.head)
    return row.paired < row.cases - row.unmeasured


def _hold_failures(row: MetricResult, dataset: DatasetResult, *, is_a_check: bool) -> None:
    """Without a base or a bound, any number of failures would meet the metrics."""
    bounded = {name for name, own in dataset.metrics.items() if (own.min, own.max) != (None, None)}
    if PASS_RATE in bounded or row.paired or row.unmeasured or row.head == 1:
        return
    if row.head == 0:
        row.blocks, row.why = True, "at 0, with no base to compare with and no `min`"
    elif not is_a_check and bounded <= set(BUILT_IN):
        row.why = "it has no `min`, and a run has no base to compare with"


def _why_no_value(name: str, samples: Sequence[Measured]) -> str:
    if name == "cost_usd":
        return "its model has no known price; give it one under `models`"
    known = {score.name for sample in samples for score in sample.scores}
    classes = {score.classes.expected for one in samples for score in one.scores if score.classes}
    known.update(f"{rate}:{one}" for rate in Rates._fields for one in classes)
    known.update(Rates._fields if classes else ())
    hint = suggestion(name, [*BUILT_IN, *sorted(known - {name})])
    return f"no check or score with this name gave a number{hint}"


def _unasked(
    by_eval: dict[str, list[EvalResult]], asked: set[tuple[str, str]]
) -> Iterator[MetricResult]:
    """Of each eval, and of a step's evals together, since one sample of each says little."""
    subjects = dict(by_eval)
    for result, *_ in by_eval.values():
        if result.case is None:
            step = f"{result.workflow}:{result.step}" if result.step else f"{result.workflow}:*"
            subjects.setdefault(step, []).append(result)
    tests = []
    for subject, results in subjects.items():
        is_alone = len(results) == 1
        cases = [_samples_of(result, with_resamples=is_alone) for result in results]
        cases = [case for case in cases if case.head]
        paired = [case for case in cases if case.base]
        if (is_alone and subject not in by_eval) or len(paired) < _LEAST_PAIRED * len(cases):
            continue
        # A case that broke often stops early, which is no saving.
        intact = [case for case in paired if case.flip >= 0]
        for metric in _candidates(results, paired):
            own = intact if metric.name in _USAGE else paired
            if (subject, metric.name) not in asked and _could_tell(pairs_of(metric, own)):
                tests.append((subject, metric, own))
    for subject, metric, cases in tests:
        row = _row(subject, metric, cases, LEVEL / len(tests))
        if row.verdict in ("better", "worse") and not row.is_slight:
            row.asked = False
            yield row


def _candidates(results: Sequence[EvalResult], cases: Sequence[CaseSamples]) -> Iterator[Metric]:
    rate, is_a_dataset = metric_named(PASS_RATE, Limits()), results[0].case is not None
    if is_a_dataset:
        yield rate
    yield from (metric_named(name, Limits()) for name in _USAGE)
    by_case = [{(s.name, s.source) for one in case.head for s in one.scores} for case in cases]
    counts = Counter(score for own in by_case for score in own)
    # A judge without a `name` goes by its rubric, which each case may word in its own way.
    judges = ScoreMetric("judges' scores", Limits())
    judges.names = set()
    for (name, source), count in sorted(counts.items()):
        if count > 1 or len(cases) == 1:
            score = ScoreMetric(name, Limits())
            # That of a dataset's only check would say its pass rate again.
            if not is_a_dataset or pairs_of(score, cases) != pairs_of(rate, cases):
                yield score
        elif source == "judge":
            judges.names.add(name)
    yield judges


def _could_tell(pairs: Sequence[Pair]) -> bool:
    """A test that cannot find anything takes no share of the level."""
    differing = [pair for pair in pairs if len({*pair.base, *pair.head}) > 1]
    samples = sum(min(len(pair.base), len(pair.head)) for pair in differing)
    return samples > 3 or any(pair.is_exact for pair in differing)
