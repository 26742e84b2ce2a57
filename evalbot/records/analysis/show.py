"""`show`: one run's pass rates by check, its scores and its worst results."""

import itertools
from collections.abc import Iterator

from evalbot.records.analysis.findings import CheckRate, Overview
from evalbot.records.analysis.history import History
from evalbot.records.analysis.sampled import Sampled
from evalbot.results import EvalResult, Outcome, Report, figures
from evalbot.results.recorded import RecordedRun


def show(history: History, run: Sampled, worst: int = 5) -> Overview:
    found = overview(run, worst)
    found.warnings = history.warnings
    return found


def overview(run: Sampled, worst: int = 5) -> Overview:
    samples, record = run.samples, run.record
    usages = [sample.usage for sample in samples if sample.outcome != "error"]
    found = Overview(
        run=run.facts,
        cases=len(run.cases),
        passes=figures.passes_of(sample.outcome for sample in samples),
        metrics={m: figures.spread_of(figures.values_of(m, usages)) for m in figures.METRICS},
        scores=figures.averages(run.scores),
        given=list(run.given),
    )
    if isinstance(record, RecordedRun):
        found.steps = {key: s.model_copy(update={"trace": []}) for key, s in record.steps.items()}
        found.error = record.error
    else:
        found.skipped = len(record.evals) - found.cases
        found.checks = sorted(_check_rates(record), key=lambda check: check.passes.rate or 0)
        found.worst = worst_first(record)[:worst]
    return found


def worst_first(report: Report) -> list[EvalResult]:
    """The results with a sample that did not pass, worst first."""

    def badness(result: EvalResult) -> tuple[bool, float, int]:
        tally, failed = result.samples.head, sum(c.outcome == "failed" for c in result.checks)
        return result.outcome != "failed", tally.passed / (tally.taken or 1), -failed

    flawed = (
        result
        for result in report.evals
        if result.outcome == "error" or result.samples.head.passed < result.samples.head.taken
    )
    return sorted(flawed, key=badness)


def _check_rates(report: Report) -> Iterator[CheckRate]:
    """A dataset's check is one row, although `$from` gives it another name in each case."""
    rows: dict[tuple[str, int, str], tuple[set[str], list[Outcome]]] = {}
    unjudged: dict[str, int] = {}
    for result in report.evals:
        samples = result.counted
        judged = [sample for sample in samples if sample.checks]
        unjudged[result.id] = unjudged.get(result.id, 0) + len(samples) - len(judged)
        for check in result.checks:
            if (index := check.index) is not None:
                subject = check.name.partition(" ")[0]
                names, outcomes = rows.setdefault((result.id, index, subject), (set(), []))
                names.add(check.name)
                outcomes += (
                    "failed" if s.checks[index] == "skipped" else s.checks[index] for s in judged
                )
    for (eval_id, _, _), (names, outcomes) in rows.items():
        errors: list[Outcome] = ["error"] * unjudged[eval_id]
        yield CheckRate(
            eval=eval_id, name=_name(names), passes=figures.passes_of(outcomes + errors)
        )


def _name(names: set[str]) -> str:
    if len(names) == 1:
        return next(iter(names))
    columns = zip(*(name.split(" ") for name in names), strict=False)
    shared = itertools.takewhile(lambda words: len(set(words)) == 1, columns)
    return " ".join([*(words[0] for words in shared), "…"])
