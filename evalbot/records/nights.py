"""What scheduled jobs remember: counts and fingerprints, never outputs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from pydantic import Field

from evalbot.records.analysis.trend import Point
from evalbot.results import EvalResult, Result, Tally, Time


class Counts(Result):
    """How many cases came out each way. An eval without `cases` is one."""

    passed: int = 0
    failed: int = 0
    flaky: int = 0
    ignored: int = 0
    # Failed, in a dataset that is judged by its metrics.
    measured: int = 0
    error: int = 0
    skipped: int = 0
    samples: Tally = Field(default_factory=Tally)


class NightEntry(Result):
    """One job."""

    format: Literal[1] = 1
    # Running the job again replaces its entry.
    job: str
    started: Time
    head: str | None
    gate: Literal["passed", "failed", "error"] | None
    cost_usd: float | None
    totals: Counts
    # By the eval's id, and by the batch's name.
    evals: dict[str, Counts]
    batches: dict[str, Counts]
    # Since when each case has failed, by its key. One that could not be evaluated stays.
    failing: dict[str, Time]
    # Means, for the plots of the HTML page.
    sample_cost_usd: float | None = None
    sample_seconds: float | None = None

    @property
    def point(self) -> Point:
        means = self.sample_cost_usd, self.sample_seconds
        commit = self.head and self.head[:7]
        return Point(f"job {self.job}", self.started, commit, self.totals.samples, *means)


class Starts(Result):
    count: int
    last: Time
    job: str


class NightlyState(Result):
    format: Literal[1] = 1
    batches: dict[str, Starts] = Field(default_factory=dict)
    # By `workflow:step`: its fingerprint when drafts were put up for review, or none would do.
    offered: dict[str, str] = Field(default_factory=dict)
    given_up: dict[str, str] = Field(default_factory=dict)


def counted(results: Sequence[EvalResult]) -> Counts:
    outcomes = Counter(sample.outcome for result in results for sample in result.counted)
    samples = Tally(passed=outcomes["passed"], taken=outcomes["passed"] + outcomes["failed"])
    return Counts(samples=samples, **Counter(map(_column, results)))


def counted_by_eval(results: Iterable[EvalResult]) -> dict[str, Counts]:
    cases: dict[str, list[EvalResult]] = {}
    for result in results:
        cases.setdefault(result.id, []).append(result)
    return {eval_id: counted(own) for eval_id, own in cases.items()}


def failing_since(
    results: Sequence[EvalResult], before: dict[str, datetime], now: datetime
) -> dict[str, datetime]:
    """An outage mends nothing, and makes no old failure new on the night after."""
    if not results:
        return before
    return {
        result.key: before.get(result.key, now)
        for result in results
        if result.blocks or (result.outcome == "error" and result.key in before)
    }


def _column(result: EvalResult) -> str:
    if result.measured and result.outcome == "failed":
        return "measured"
    return str(result.verdict if result.verdict in ("flaky", "ignored") else result.outcome)
