"""Recorded runs and stored reports, for a terminal and for programs."""

import json
import posixpath
from collections.abc import Iterable, Iterator, Sequence

from evalbot.records.store.codec import Record
from evalbot.report import tables
from evalbot.report.text import for_log, one_line
from evalbot.results.recorded import UNDATED, RecordedRun
from evalbot.values import Json, JsonObject, to_json
from evalbot.wording import plural, shorten

_MARKS = {"succeeded": "✓", "failed": "✗", "skipped": "·"}
_OUTCOMES = ("passed", "failed", "error", "skipped")


def as_json(**fields: Json) -> str:
    """JSON text with nothing in it that a GitHub Actions runner takes for a command."""
    return json.dumps({"schema": 1, **fields}).replace("##[", "##\\u005b")


def summary(record: Record) -> JsonObject:
    shared = {"id": record.id, "created": record.created.isoformat()}
    if isinstance(record, RecordedRun):
        return shared | {
            "kind": "recorded",
            "source": record.source,
            "workflows": [record.workflow],
            "status": record.status,
            "steps": {key: step.status for key, step in record.steps.items() if not step.inferred},
        }
    return shared | {
        "kind": "report",
        "source": record.command,
        "workflows": sorted({result.workflow for result in record.evals}),
        "status": record.gate,
        "label": record.label,
        "totals": record.totals.model_dump(),
    }


def table(records: Sequence[Record], last_column: Sequence[str] = ()) -> str:
    rows = ([*_row(record), *last_column[n : n + 1]] for n, record in enumerate(records))
    return for_log("\n".join(tables.table([[cell.lstrip() for cell in row] for row in rows])))


def steps_of(run: RecordedRun) -> str:
    return for_log("\n".join(_step_lines(run)))


def warning_lines(warnings: Iterable[object], label: str = "warning") -> str:
    return "".join(for_log(f"! {label}: {one_line(str(warning))}\n") for warning in warnings)


def _row(record: Record) -> list[str]:
    facts = summary(record)
    if isinstance(record, RecordedRun):
        held = ", ".join(key for key, step in record.steps.items() if step.ran)
    else:
        counts = facts["totals"]
        held = ", ".join(f"{counts[name]:,} {name}" for name in _OUTCOMES if counts[name])
        held = f"{record.label}: {held}" if record.label else held
    is_dated = record.created.date() != UNDATED.date()
    when = f"{record.created.astimezone():%Y-%m-%d %H:%M}" if is_dated else "-"
    workflows = facts["workflows"]
    about = plural(len(workflows), "workflow") if len(workflows) != 1 else workflows[0]
    return [
        record.id,
        when,
        posixpath.basename(facts["source"]),
        about,
        facts["status"] or "",
        held,
    ]


def _step_lines(run: RecordedRun) -> Iterator[str]:
    yield f"{run.id}  {run.workflow}  {run.status}"
    width = max(map(len, run.steps), default=0)
    for key, step in run.steps.items():
        said = to_json(step.output) if step.status == "succeeded" else step.error or step.status
        limit = 300 if step.error else 80
        yield f"  {_MARKS[step.status]} {key:{width}}  {shorten(one_line(said), limit)}"
    if run.error:
        yield f"  ! {one_line(run.error)}"
