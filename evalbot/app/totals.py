"""Adds a report up, and decides its gate."""

from collections import Counter

from evalbot.results import Report


def close(report: Report) -> Report:
    outcomes = Counter(result.outcome for result in report.evals)
    totals = report.totals
    totals.passed, totals.failed = outcomes["passed"], outcomes["failed"]
    totals.error, totals.skipped = outcomes["error"], outcomes["skipped"]
    ran_nothing = report.command == "run" and not totals.passed + totals.failed
    # Another shard may have the evals; `merge` tells.
    ran_nothing &= report.shard is None
    if any(item.blocks for item in (*report.evals, *report.weakened, *report.uncovered)):  # type: ignore[attr-defined]
        report.gate = "failed"
    elif totals.error or report.problems or report.error or ran_nothing:
        report.gate = "error"
    else:
        report.gate = "passed"
    return report
