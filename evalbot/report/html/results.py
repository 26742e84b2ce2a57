"""The table of results: a light row for each case, and its details in a parcel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evalbot.checks import needs_of
from evalbot.checks.kind import Need
from evalbot.records.analysis.sampled import Sampled
from evalbot.records.analysis.trend import means_of
from evalbot.records.store.trace_files import Trace
from evalbot.report import behaviour, details, grid
from evalbot.report.headline import Tone, rank, standing, tone_of
from evalbot.report.html.packing import Parcels
from evalbot.report.html.plots import dollars, duration
from evalbot.report.html.transcripts import chat_in, event_data, events_in, pretty, shown
from evalbot.report.tables import amount, average
from evalbot.report.text import one_line, printable
from evalbot.results import (
    HIDDEN,
    CheckResult,
    EvalResult,
    Event,
    GridReport,
    SampleResult,
    SideName,
)
from evalbot.results.figures import Comparison, Passes, averages, passes_of
from evalbot.results.recorded import RecordedRun
from evalbot.values import Json, JsonObject, to_json, to_text
from evalbot.wording import plural, shorten

LONGEST_NOTE = 200
# So much of an input or an output is searched.
LONGEST_CELL = 2000

# Worst first.
_CHANGES: dict[str, Tone] = {
    "worse": "bad",
    "error": "doubtful",
    "better": "good",
    "still failing": "doubtful",
    "only before": "neutral",
    "only after": "neutral",
    "passed": "good",
}


@dataclass(frozen=True)
class _Column:
    """One side of one case."""

    result: EvalResult
    side: SideName
    samples: list[SampleResult]
    # Where each sample's trace is, by its number.
    traces: dict[int, tuple[int, int]]

    @property
    def passes(self) -> Passes:
        return passes_of(sample.outcome for sample in self.samples)


class Results:
    def __init__(self) -> None:
        self.rows: list[JsonObject] = []
        self.parcels = Parcels()

    def add_run(self, run: Sampled, traces: Iterable[Trace]) -> None:
        places = self._pack(traces)
        record = run.record
        for result in sorted(_results(run), key=rank):
            columns = [_column(result, side, places) for side in _sides(run)]
            command = None
            if not isinstance(record, RecordedRun):
                command = details.reproduce_command(result, record)
            self._add(standing(result), tone_of(result), columns, result, command)

    def add_comparison(
        self, found: Comparison, runs: Sequence[Sampled], traces: Sequence[Iterable[Trace]]
    ) -> None:
        sides = []
        for run, own in zip(runs, traces, strict=True):
            places = self._pack(trace for trace in own if trace.side == "head")
            replayed = (result for result in _results(run) if result.key in run.cases)
            sides.append({result.key: _column(result, "head", places) for result in replayed})
        before, after = sides
        commands = {case.key: case.trace_diff for case in found.cases}
        changes = {key: _change(before.get(key), after.get(key)) for key in before | after}
        order = list(_CHANGES)
        for key in sorted(changes, key=lambda key: order.index(changes[key])):
            change, columns = changes[key], [before.get(key), after.get(key)]
            # The side that says what was wrong.
            is_before = change in ("better", "only before") or (
                change == "error" and not after[key].passes.error
            )
            telling = (before if is_before else after)[key].result
            self._add(change, _CHANGES[change], columns, telling, commands.get(key))
            if is_before and self.rows[-1]["note"]:
                self.rows[-1]["note"] = f"before: {self.rows[-1]['note']}"

    def add_grid(self, report: GridReport, traces: Sequence[Iterable[Trace]]) -> None:
        places = [self._pack(own) for own in traces]
        for row in grid.rows(report):
            columns = [
                _column(cell, "head", own) if cell else None
                for cell, own in zip(row.cells, places, strict=True)
            ]
            self._add(row.standing, grid.STANDINGS[row.standing], columns, row.first, None)
            self.rows[-1] |= {"output": "", "note": "", "cells": list(map(_in_grid, columns))}

    def _pack(self, traces: Iterable[Trace]) -> dict[tuple[str, str, int], tuple[int, int]]:
        return {
            (trace.key, trace.side, trace.sample): self.parcels.add(_transcript(trace.events))
            for trace in traces
            if trace.events
        }

    def _add(
        self,
        status: str,
        tone: Tone,
        columns: Sequence[_Column | None],
        result: EvalResult,
        command: str | None,
    ) -> None:
        sides = [column if column and column.samples else None for column in columns]
        step = f"{result.workflow}:{result.step}" if result.step else result.workflow
        detail = {
            "facts": one_line(" · ".join(filter(None, [step, _place(result)]))),
            "reason": shown(result.reason or "") if not any(sides) else "",
            "input": shown("\n".join(details.input_lines(result))) if result.input else "",
            "request": result.request_diff and behaviour.request_lines(shown(result.request_diff)),
            "checks": _checks(sides),
            "sides": [side and _side(side) for side in sides],
            "command": command and one_line(command),
        }
        last = next((side for side in reversed(sides) if side), None)
        cost, seconds = means_of(last.samples if last else ())
        self.rows.append(
            {
                "key": one_line(result.key),
                "eval": one_line(result.id),
                "step": one_line(step),
                "status": status,
                "tone": tone,
                "tallies": [side and [side.passes.passed, side.passes.taken] for side in sides],
                "input": _in_a_cell(grid.given(result.input)),
                "output": _in_a_cell(grid.said(result.output)),
                "note": _note(result),
                "cost": [cost, "" if cost is None else dollars(cost)],
                "time": [seconds, "" if seconds is None else duration(seconds)],
                "detail": self.parcels.add(detail),
            }
        )


def _sides(run: Sampled) -> list[SideName]:
    return ["base", "head"] if run.facts.source == "check" else ["head"]


def _results(run: Sampled) -> list[EvalResult]:
    record = run.record
    if not isinstance(record, RecordedRun):
        return record.evals
    [sample] = run.samples
    whole = EvalResult(id=record.workflow, workflow=record.workflow, step=None, file="")
    whole.outcome, whole.reason, whole.replays = sample.outcome, sample.reason, [sample]
    whole.input = {"trigger": record.trigger} if record.trigger else None
    whole.blocks = sample.outcome == "failed"
    whole.output = next((step.output for step in reversed(record.steps.values()) if step.ran), None)
    return [whole]


def _column(
    result: EvalResult, side: SideName, places: dict[tuple[str, str, int], tuple[int, int]]
) -> _Column:
    samples = [s for s in result.replays if s.side == side and s.outcome != "skipped"]
    found = {s.sample: places.get((result.key, side, s.sample)) for s in samples}
    return _Column(result, side, samples, {number: at for number, at in found.items() if at})


def _change(before: _Column | None, after: _Column | None) -> str:
    if before is None or after is None:
        return "only after" if before is None else "only before"
    old, new = (passes_of(s.outcome for s in side.result.counted) for side in (before, after))
    if old.error or new.error:
        return "error"
    if old.rate == new.rate:
        return "passed" if new.rate == 1 else "still failing"
    return "better" if (new.rate or 0) > (old.rate or 0) else "worse"


def _place(result: EvalResult) -> str:
    return result.file and f"{result.file}:{result.line}"


def _note(result: EvalResult) -> str:
    if check := next(iter(details.bad_checks(result)), None):
        text = f"{shorten(check.name, 40)}: {check.message or f'got {to_json(check.actual)}'}"
    else:
        text = result.reason or ""
    return shorten(one_line(text[: 2 * LONGEST_NOTE]), LONGEST_NOTE)


def _in_grid(column: _Column | None) -> JsonObject | None:
    if column is None:
        return None
    result, (cost, seconds) = column.result, means_of(column.samples)
    output = "" if result.output is None else to_text(grid.said(result.output))
    scores = averages(score for sample in column.samples for score in sample.scores)
    facts = [
        f"{shorten(name, 24)} {average(score).split(' (of ')[0]}" for name, score in scores.items()
    ]
    facts = [*facts[:3], dollars(cost) if cost else "", duration(seconds) if seconds else ""]
    return {
        "erred": bool(column.passes.error),
        "output": printable(shorten(output, LONGEST_CELL)),
        "note": printable(shorten(grid.fault(result), 2 * LONGEST_NOTE)),
        "facts": one_line(" · ".join(filter(None, facts))),
    }


def _in_a_cell(value: Json) -> str:
    return "" if value is None else one_line(shorten(to_text(value), LONGEST_CELL))


def _transcript(events: list[Event]) -> JsonObject:
    return {"chat": list(map(event_data, chat_in(events))), "events": list(map(event_data, events))}


def _side(column: _Column) -> JsonObject:
    result, is_head = column.result, column.side == "head"
    # The report's checks and output are those of such a sample.
    wanted = result.outcome if is_head else "passed"
    first = next((n for n, s in enumerate(column.samples) if s.outcome == wanted), 0)
    return {
        "samples": [_sample(sample, column) for sample in column.samples],
        "first": first,
        "untraced": _transcript(events_in(result)) if is_head and not column.traces else None,
        "logs": shown(result.logs) if is_head else "",
    }


def _sample(sample: SampleResult, column: _Column) -> JsonObject:
    usage = sample.usage
    facts = [*sample.models, amount(usage.seconds, "seconds")]
    if usage.turns:
        cost = "unknown cost" if usage.cost_usd is None else amount(usage.cost_usd, "cost_usd")
        facts += [plural(usage.turns, "turn"), plural(usage.tokens, "token"), cost]
    return {
        "number": sample.sample,
        "outcome": sample.outcome,
        "reason": shown(sample.reason or ""),
        "facts": one_line(" · ".join(facts)),
        "scores": [
            [one_line(f"{score.name}: {to_text(score.value)}"), shown(score.comment or "")]
            for score in sample.scores
        ],
        "trace": column.traces.get(sample.sample),
    }


def _checks(sides: Sequence[_Column | None]) -> list[JsonObject]:
    rows: dict[tuple[int | None, str, str], JsonObject] = {}
    for place, column in enumerate(sides):
        for check in column.result.checks if column else ():
            assert column is not None
            expected = shown(details.claim(check))
            empty = {
                "name": one_line(check.name),
                "expected": expected,
                "cells": [None] * len(sides),
            }
            row = rows.setdefault((check.index, check.name, expected), empty)
            row["cells"][place] = _cell(check, column)
    return list(rows.values())


def _cell(check: CheckResult, column: _Column) -> JsonObject:
    index = check.index
    outcomes = [s.checks[index] for s in column.samples if index is not None and s.checks[index:]]
    count = f"{outcomes.count('passed')}/{len(outcomes)}" if len(outcomes) > 1 else ""
    if column.side == "base":
        # A report keeps no more of the base; its output is in its transcript.
        return {"outcome": check.base_outcome or "error", "count": count}
    lines = details.comparison(check) if check.outcome == "failed" else []
    was_read = check.outcome in ("passed", "failed")
    is_prose = isinstance(check.actual, str) and (
        Need.MODEL in needs_of(check.kind) or "\n" in check.actual.strip()
    )
    actual = shown(check.actual) if is_prose else pretty(check.actual)
    log = ""
    if check.kind == HIDDEN and isinstance(check.actual, dict):
        actual, log = "", shown(str(check.actual.get("output", "")))
    return {
        "log": log,
        "outcome": check.outcome,
        "count": count,
        "actual": actual if was_read else "",
        "diff": list(map(shown, lines)) if lines[:1] == ["- expected"] else None,
        "message": shown(check.message or ""),
    }
