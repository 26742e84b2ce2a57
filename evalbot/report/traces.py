"""Traces for a terminal."""

import difflib
from collections.abc import Iterator

from evalbot.records.analysis.findings import RunTrace, TraceDiff, TraceReport, TraceRow
from evalbot.report import tables
from evalbot.report.tables import page, table
from evalbot.report.text import one_line
from evalbot.results import Event
from evalbot.values import to_json
from evalbot.wording import plural, shorten


def in_full(trace: RunTrace) -> str:
    blocks = (
        [_title(number, event), *(f"    {line}" for line in _lines(event))]
        for number, event in enumerate(trace.events, 1)
    )
    return page([_about(trace)], *blocks)


def in_brief(trace: RunTrace) -> str:
    return page([_about(trace)], [_brief(n, event) for n, event in enumerate(trace.events, 1)])


def side_by_side(found: TraceDiff) -> str:
    lines: list[str] = []
    for place, row in enumerate(found.rows):
        if place == found.parts_at:
            lines.append("▶ they first part here")
        elif place == found.acts_differently_at:
            lines.append("▶ they first act differently here")
        lines += _row(place + 1, row)
    alike = ["The traces are the same."] if found.parts_at is None else []
    return page([f"- {_about(found.before)}", f"+ {_about(found.after)}"], lines, alike)


def summed_up(found: TraceReport) -> str:
    steps = [
        [
            s.step,
            f"{s.replays:,}",
            f"{s.failures:,}",
            *map(tables.spread, (s.turns, s.tokens, s.calls)),
        ]
        for s in found.steps
    ]
    tools = [[t.tool, *(f"{n:,}" for n in (t.calls, t.failed, t.repeated))] for t in found.tools]
    failures = list(found.failures.items())[:10]
    return page(
        [one_line(f"{found.run} · samples passed: {tables.passes(found.passes)}")],
        table([["step", "replays", "cut short", "turns", "tokens", "tool calls"], *steps]),
        table([["tool", "calls", "failed", "repeated"], *tools]) if tools else [],
        [f"{plural(count, 'time')}: {one_line(text)}" for text, count in failures],
    )


def _about(trace: RunTrace) -> str:
    sample = f"sample {trace.sample}"
    if trace.side == "base":
        sample += " on the base"
    return one_line(" · ".join([trace.run, trace.key, sample, trace.outcome]))


def _title(number: int, event: Event) -> str:
    facts = [event.step, event.kind, event.model, event.call.source if event.call else None]
    if usage := event.usage:
        facts += [f"{usage.input_tokens:,} → {plural(usage.output_tokens, 'token')}"]
        facts += [tables.amount(usage.seconds, "seconds") if usage.seconds else None]
    return f"{number:>3} " + one_line(" · ".join(filter(None, facts)))


def _lines(event: Event) -> list[str]:
    if call := event.call:
        answer = to_json(call.answer) if call.error is None else f"failed: {call.error}"
        return f"{call.tool}({to_json(call.args)})\n→ {answer}".split("\n")
    if event.kind == "output":
        return [to_json(event.output)]
    asks = [one_line(f"asks for {', '.join(event.tools)}")] if event.tools else []
    return (event.text.rstrip("\n").split("\n") if event.text else []) + asks


def _brief(number: int, event: Event) -> str:
    said = one_line(" ".join(_lines(event)))
    return shorten(f"{number:>3} {one_line(event.step or '')} · {event.kind:7} {said}", 100)


def _row(number: int, row: TraceRow) -> Iterator[str]:
    event = row.before or row.after
    assert event is not None
    if row.same:
        yield _brief(number, event)
        return
    yield f"{number:>3} {one_line(event.step or '')} · {event.kind}"
    old, new = (_lines(side) if side else [] for side in (row.before, row.after))
    for line in list(difflib.unified_diff(old, new, n=2, lineterm=""))[3:]:
        yield "      …" if line[0] == "@" else f"    {line[0]} {line[1:]}"
