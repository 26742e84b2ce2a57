"""An eval's results as one line of a report, however many cases it has."""

from collections import Counter

from msgspec import Struct

from evalbot.report import metrics
from evalbot.report.details import bad_checks
from evalbot.report.headline import Tone, rank, standing, tone_of
from evalbot.results import EvalResult, Report, Tally
from evalbot.results.metrics import MetricResult

WORST_CASES_SHOWN = 3


class Group(Struct, frozen=True):
    # Worst first.
    results: list[EvalResult]
    # Those that its eval asks for, over all cases.
    metrics: list[MetricResult]

    @property
    def worst(self) -> EvalResult:
        return self.results[0]

    @property
    def is_dataset(self) -> bool:
        return self.worst.case is not None

    @property
    def is_left_to_metrics(self) -> bool:
        """Whether no case has more to say than they do."""
        worst = self.worst
        return bool(self.metrics) and worst.outcome in ("passed", "failed") and not worst.blocks

    @property
    def tone(self) -> Tone:
        tones = set(map(metrics.tone_of, self.metrics))
        if "bad" in tones:
            return "bad"
        if self.is_left_to_metrics:
            return "doubtful" if "doubtful" in tones else "good"
        return tone_of(self.worst)

    @property
    def standing(self) -> str:
        if not self.is_left_to_metrics:
            return standing(self.worst)
        return {"bad": "metric not met", "good": "metrics met"}.get(self.tone, "metric in doubt")

    @property
    def is_plain_pass(self) -> bool:
        return standing(self.worst) == "passed" and self.tone == "good"

    @property
    def failures(self) -> list[EvalResult]:
        return [result for result in self.results if _has_failure(result)]

    @property
    def counts(self) -> str:
        """Such as "2 regression, 98 passed"."""
        counts = Counter(map(standing, self.results))
        return ", ".join(f"{count:,} {word}" for word, count in counts.items())

    @property
    def base(self) -> Tally:
        """For a dataset, of the cases that were replayed there: how many mostly passed."""
        if not self.is_dataset:
            return self.worst.samples.base
        known = [result.samples.base for result in self.results if result.samples.base.taken]
        return Tally(passed=sum(2 * side.passed > side.taken for side in known), taken=len(known))


def _has_failure(result: EvalResult) -> bool:
    """An eval may fail a check, and then end as an error before the blame is settled."""
    head = result.samples.head
    if result.outcome != "error" or head.passed == head.taken:
        return result.outcome == "failed"
    return any(c.outcome == "failed" and c.base_outcome != "failed" for c in result.checks)


def groups(report: Report) -> list[Group]:
    """Worst first, but what the change fixed comes before what it left as it was."""
    asked = [row for row in report.metrics if row.asked and row.slice is None]
    found = (
        Group(sorted(results, key=rank), [row for row in asked if row.eval == eval_id])
        for eval_id, results in report.by_eval().items()
    )
    return sorted(found, key=lambda group: (_place(group), rank(group.worst)))


def told_once(failures: list[EvalResult]) -> list[tuple[EvalResult, list[EvalResult]]]:
    """Each failure, with the later ones in which the step throws the very same error."""
    alike: dict[object, list[EvalResult]] = {}
    for result in failures:
        errors = tuple(check.message for check in bad_checks(result) if check.index is None)
        key = (result.workflow, result.verdict, errors) if errors else result.key
        alike.setdefault(key, []).append(result)
    return [(first, rest) for first, *rest in alike.values()]


def failing(grouped: list[Group]) -> list[tuple[Group, list[EvalResult]]]:
    """The groups whose failures are shown, each with the evals that only repeat its error."""
    single = [group.worst for group in grouped if group.failures and not group.is_dataset]
    shown = {first.id: rest for first, rest in told_once(single)}
    return [
        (group, shown.get(group.worst.id, []))
        for group in grouped
        if group.worst.id in shown or (group.is_dataset and group.failures)
    ]


def _place(group: Group) -> int:
    if group.tone == "bad" or standing(group.worst) in ("error", "stale", "orphaned"):
        return 0
    return 1 if any(result.verdict == "fixed" for result in group.results) else 2
