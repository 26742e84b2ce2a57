"""`merge`: one report from those of all shards."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from evalbot import encoding
from evalbot.engine.behaviour import rows
from evalbot.engine.gate import close, note_coverage
from evalbot.errors import UsageError
from evalbot.json_text import strict_json
from evalbot.limits import LARGEST_RECORDS_MIB, read_within
from evalbot.records.store.codec import Unreadable, decode
from evalbot.results import EvalResult, Evidence, Report, StepChange, Totals, new_id

T = TypeVar("T")


def read_report(path: Path) -> Report:
    try:
        record = decode(strict_json(encoding.decode(read_within(path, LARGEST_RECORDS_MIB)).text))
        if isinstance(record, Report):
            return record
        cause = "it is a run of a workflow"
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
    except (Unreadable, encoding.BadEncoding, ValueError) as error:
        cause = str(error)
    raise UsageError(f"{path} is not a whole report of `run --json` or `check --json`: {cause}")


def merge(reports: Sequence[Report]) -> Report:
    # Invalid files stop every shard alike, before it has a selection.
    if stopped := next((report for report in reports if report.problems or report.error), None):
        return stopped
    _require_all_shards(reports)
    totals = [report.totals for report in reports]
    sandboxes = {report.sandbox for report in reports}
    merged = {
        "id": new_id(),
        "shard": None,
        "sandbox": next((name for name in ("local", "docker") if name in sandboxes), None),
        "evals": _results(reports),
        "behaviour": rows.merged(row for report in reports for row in report.behaviour),
        "evidence": _evidence(reports),
        "steps": _steps(reports),
        "tools_offered": {
            name: any(report.tools_offered.get(name) for report in reports)
            for name in sorted({name for report in reports for name in report.tools_offered})
        },
        "fix_search_cut_short": any(report.fix_search_cut_short for report in reports),
        "spending": [line for report in reports for line in report.spending],
        "totals": Totals(
            cost_usd=_sum(total.cost_usd for total in totals),
            assistant_cost_usd=_sum(total.assistant_cost_usd for total in totals),
            assistant_tokens=sum(total.assistant_tokens for total in totals),
            tokens=sum(total.tokens for total in totals),
            seconds=max(total.seconds for total in totals),
        ),
    }
    of_the_search = "fixes", "doubted", "fix_notes", "shown_to_assistant"
    for name in ("weakened", "warnings", "missing_secrets", *of_the_search):
        merged[name] = _distinct(item for report in reports for item in getattr(report, name))
    whole = reports[0].model_copy(update=merged)
    note_coverage(whole, (mark for report in reports for mark in report.marks))
    return close(whole)


def _results(reports: Sequence[Report]) -> list[EvalResult]:
    """One shard may find an eval stale that passed in another."""
    found: dict[str, EvalResult] = {}
    for result in (result for report in reports for result in report.evals):
        if result.key not in found or found[result.key].outcome == "passed":
            found[result.key] = result
    return sorted(found.values(), key=lambda result: result.id)


def _steps(reports: Sequence[Report]) -> list[StepChange]:
    """A shard knows of the files that its own evals touch."""
    found: dict[tuple[str, str], StepChange] = {}
    for step in (step for report in reports for step in report.steps):
        first = found.setdefault((step.workflow, step.step), step)
        if first.because != step.because:
            first.because = sorted({*first.because, *step.because})
    return list(found.values())


def _evidence(reports: Sequence[Report]) -> list[Evidence]:
    alike: dict[object, list[Evidence]] = {}
    for report in reports:
        # Two wires may start at one node.
        before = Counter[object]()
        for part in report.evidence:
            before[key := (part.workflow, part.step, part.kind, part.name)] += 1
            alike.setdefault((key, before[key]), []).append(part)
    return [_joined(parts) for parts in alike.values()]


def _joined(parts: Sequence[Evidence]) -> Evidence:
    shown_by = sorted({name for part in parts for name in part.shown_by})
    why = None if shown_by else next((part.why for part in parts if part.why), None)
    evals = sorted({name for part in parts for name in part.evals})
    return parts[0].model_copy(update={"evals": evals, "shown_by": shown_by, "why": why})


def _require_all_shards(reports: Sequence[Report]) -> None:
    shards = [report.shard for report in reports if report.shard and not report.estimate]
    if not shards or len(shards) < len(reports):
        raise UsageError("each report has to come from a run with --shard, and not a dry one")
    runs = {(r.command, r.base, r.head) for r in reports}
    if len(runs) > 1 or len({(shard.count, shard.selection) for shard in shards}) > 1:
        raise UsageError(
            "the reports differ in their commits, files, selection or number of shards"
        )
    count, indexes = shards[0].count, [shard.index for shard in shards]
    for index in range(1, count + 1):
        if (times := indexes.count(index)) != 1:
            raise UsageError(f"shard {index}/{count} is {'given twice' if times else 'missing'}")


def _sum(costs: Iterable[float | None]) -> float | None:
    known = list(costs)
    return None if None in known else sum(cost or 0 for cost in known)


def _distinct(items: Iterable[T]) -> list[T]:
    return list({repr(item): item for item in items}.values())
