"""`diff`: how two runs differ, case by case and in total."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evalbot.errors import UsageError
from evalbot.records.analysis.history import History
from evalbot.records.analysis.paired import LEVEL, Pair, shift
from evalbot.records.analysis.sampled import Sampled
from evalbot.results import Report, SampleResult, Score, Usage, figures
from evalbot.results.figures import CaseChanges, Changes, Comparison, MetricChange, ScoreChange
from evalbot.wording import plural, shorten


@dataclass(frozen=True, slots=True)
class _Side:
    """One case in one run."""

    samples: list[SampleResult]
    scores: dict[str, list[Score]]

    @property
    def judged(self) -> list[SampleResult]:
        """An error says nothing about the step, and its zero tokens would look like a saving."""
        return [sample for sample in self.samples if sample.outcome != "error"]

    @property
    def passes(self) -> list[float]:
        return [sample.outcome == "passed" for sample in self.judged]


_Case = tuple[_Side, _Side]


def diff(history: History, old: Sampled, new: Sampled) -> Comparison:
    if not old.cases.keys() & new.cases.keys():
        raise UsageError(f"{old.record.id} and {new.record.id} have no case in common")
    comparison = compare(old, new)
    comparison.notes += history.warnings
    return comparison


def compare(old: Sampled, new: Sampled) -> Comparison:
    shared = {key: _case(key, old, new) for key in old.cases if key in new.cases}
    cases = [
        CaseChanges(key=key, trace_diff=_trace_diff(key, case, old, new), **_changes([case], False))
        for key, case in shared.items()
    ]
    total = Changes(**_changes([*shared.values(), _case(None, old, new)], True))
    noisy = _is_noisy(old) or _is_noisy(new)
    return Comparison(
        before=old.facts,
        after=new.facts,
        verdict=_verdict(list(shared.values()), total, noisy),
        noisy=noisy,
        total=total,
        cases=sorted(cases, key=lambda case: (-abs(case.delta), case.delta)),
        only_before=[key for key in old.cases if key not in shared],
        only_after=[key for key in new.cases if key not in shared],
        notes=list(_notes(old, new)),
    )


def _case(key: str | None, old: Sampled, new: Sampled) -> _Case:
    before, after = (
        _Side(run.cases.get(key or "", []), figures.by_name(run.scores_of(key)))
        for run in (old, new)
    )
    return before, after


def _changes(cases: Sequence[_Case], is_total: bool) -> dict[str, Any]:
    before = figures.passes_of(sample.outcome for old, _ in cases for sample in old.samples)
    after = figures.passes_of(sample.outcome for _, new in cases for sample in new.samples)
    names = dict.fromkeys(name for case in cases for side in case for name in side.scores)
    scores: dict[str, list[tuple[list[Score], list[Score]]]] = {name: [] for name in names}
    for old, new in cases:
        for name in old.scores.keys() | new.scores.keys():
            scores[name].append((old.scores.get(name, []), new.scores.get(name, [])))
    usages = [(_usages(old), _usages(new)) for old, new in cases]
    return {
        "before": before,
        "after": after,
        "delta": _delta(before.rate, after.rate) or 0.0,
        "p_value": shift((old.passes, new.passes) for old, new in cases).p_value,
        "scores": {name: _score_change(pairs, is_total) for name, pairs in scores.items()},
        "metrics": {metric: _metric_change(metric, usages, is_total) for metric in figures.METRICS},
    }


def _usages(side: _Side) -> list[Usage]:
    return [sample.usage for sample in side.judged]


def _metric_change(
    metric: figures.Metric, usages: list[tuple[list[Usage], list[Usage]]], is_total: bool
) -> MetricChange:
    before = figures.spread_of(figures.values_of(metric, (u for old, _ in usages for u in old)))
    after = figures.spread_of(figures.values_of(metric, (u for _, new in usages for u in new)))
    if before is None or after is None:
        return MetricChange(before, after, None)
    pairs = ((figures.values_of(metric, a), figures.values_of(metric, b)) for a, b in usages)
    p_value = shift(pairs).p_value if is_total else None
    return MetricChange(before, after, _delta(before.median, after.median), p_value)


def _score_change(cases: list[tuple[list[Score], list[Score]]], is_total: bool) -> ScoreChange:
    old = [score for scores, _ in cases for score in scores]
    new = [score for _, scores in cases for score in scores]
    before = figures.average_of(old) if old else None
    after = figures.average_of(new) if new else None
    delta = _delta(before.mean, after.mean) if before and after else None
    pairs: Iterator[Pair] = ((figures.numbers_in(a), figures.numbers_in(b)) for a, b in cases)
    p_value = shift(pairs).p_value if is_total and delta is not None else None
    return ScoreChange(before, after, delta, p_value)


def _delta(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else round(after - before, 12)


def _verdict(cases: list[_Case], total: Changes, noisy: bool) -> Any:
    passes = [(old.passes, new.passes) for old, new in cases if old.passes and new.passes]
    if not passes:
        return "unknown"
    if all(sum(old) * len(new) == sum(new) * len(old) for old, new in passes):
        return "same"
    lead = shift(passes).lead
    # Errors are in the rates and not in the test, so a verdict needs the two to agree.
    if lead * total.delta <= 0 or (noisy and total.p_value > LEVEL):
        return "noise"
    return "better" if lead > 0 else "worse"


def _is_noisy(run: Sampled) -> bool:
    """A recorded run met the real world, and an import may not show its models."""
    judged = any(score.source == "judge" for score in run.scores)
    return run.facts.kind == "recorded" or judged or bool(run.facts.models)


def _trace_diff(key: str, case: _Case, old: Sampled, new: Sampled) -> str | None:
    before, after = ({s.outcome: s.sample for s in reversed(side.samples)} for side in case)
    # The pair that goes the way of the case as a whole.
    rates = [figures.passes_of(s.outcome for s in side.samples).rate or 0 for side in case]
    if rates[0] == rates[1]:
        return None
    better, worse = (before, after) if rates[0] > rates[1] else (after, before)
    numbers = [better["passed"], worse.get("failed") or worse["error"]]
    numbers = numbers if better is before else numbers[::-1]
    words = ["evalbot", "trace", "diff", old.record.id, new.record.id, f"--eval={key}"]
    if numbers != [1, 1]:
        words += ["--samples", *map(str, numbers)]
    return shlex.join(words)


def _notes(old: Sampled, new: Sampled) -> Iterator[str]:
    models = old.facts.models, new.facts.models
    if all(models) and models[0] != models[1]:
        yield f"the models differ: {', '.join(models[0])} before, {', '.join(models[1])} after"
    for name, run in (("before", old), ("after", new)):
        errors = Counter(s.reason or "" for s in run.samples if s.outcome == "error")
        for reason, count in errors.most_common(3):
            yield f"{plural(count, 'error')} {name}: {shorten(reason, 300)}"
        cached = sum(sample.usage.cached_replies for sample in run.samples)
        if cached and isinstance(run.record, Report):
            yield (
                f"{cached:,} of the replies {name} came from the cache, and are no new evidence; "
                "`--no-cache`, `--variant` and `--model` ask afresh"
            )
