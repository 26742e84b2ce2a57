"""The behaviour diff in words, as pieces that each rendering marks in its own way."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from evalbot.engine.behaviour.rows import edit_in
from evalbot.matching.word_diff import Mark, marks_in
from evalbot.report.details import money
from evalbot.report.headline import unit
from evalbot.results import Difference, Report
from evalbot.values import Json, to_json, to_text
from evalbot.wording import gist, plural

# Of one step and aspect. A prompt that gains a variable differs in another way in each case.
MOST_ROWS_ALIKE = 4
SAMPLED = "What a model answered differently, and what followed: one sample, which may be chance"
_LONGEST_PIECE = 240
_NOUNS = {
    "model": "Model",
    "params": "Parameter",
    "tools_offered": "Tool",
    "tool_calls": "Argument",
    "tool_errors": "Error of",
    "output": "Output",
}


class Piece(NamedTuple):
    # Only `words` are evalbot's own. `same` is any other text that is not marked.
    kind: Literal["words"] | Mark
    text: str


Line = list[Piece]


def facts(report: Report) -> list[Line]:
    """What the app sent differently, and what it made of the same answers."""
    return _lines(report, [row for row in report.behaviour if not row.sampled])


def samples(report: Report) -> list[Line]:
    """What followed from a model's other answers, of which there was one sample."""
    return _lines(report, [row for row in report.behaviour if row.sampled])


def summary(report: Report) -> str | None:
    """What follows "Behaviour". None if no eval was to be compared."""
    compared = Counter(result.compared for result in report.evals)
    lacking = f"{plural(compared[False], unit(report))} could not be replayed on the base"
    if not compared[True]:
        return f"not compared, since {lacking}" if compared[False] else None
    if not report.behaviour:
        found = f"same requests, same results in {plural(compared[True], unit(report))}"
    elif all(row.sampled for row in report.behaviour):
        found = "only what a model answered differs"
    else:
        step = _only_step(report)
        found = f"changed in `{step}`" if step else "changed"
    return f"{found}; {lacking}" if compared[False] else found


def request_lines(request_diff: str) -> list[Line]:
    return [[Piece(*mark) for mark in marks_in(line)] for line in request_diff.split("\n")]


def as_text(line: Line) -> str:
    forms = {"words": "{}", "same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}
    parts = (forms[kind].format(text.strip()) for kind, text in line)
    return "".join(part if part == ":" else f" {part}" for part in parts).lstrip()


def _only_step(report: Report) -> str | None:
    steps = {f"{row.workflow}:{row.step}" for row in report.behaviour}
    return steps.pop() if len(steps) == 1 else None


def _lines(report: Report, rows: Sequence[Difference]) -> list[Line]:
    names_steps, thing = not _only_step(report), unit(report)
    alike = Counter((row.workflow, row.step, row.what) for row in rows)
    told: Counter[object] = Counter()
    lines = []
    for row in rows:
        kind = row.workflow, row.step, row.what
        told[kind] += 1
        step = [Piece("same", f"{row.workflow}:{row.step}")] if names_steps else []
        if told[kind] <= MOST_ROWS_ALIKE or alike[kind] == MOST_ROWS_ALIKE + 1:
            evals = [Piece("words", f"· {plural(len(row.evals), thing)}")]
            if len(row.evals) == 1:
                evals = [Piece("words", "·"), Piece("same", row.evals[0])]
            lines.append([*step, *_said(row), *evals])
        elif told[kind] == MOST_ROWS_ALIKE + 1:
            more = f"… and {alike[kind] - MOST_ROWS_ALIKE:,} more of this kind, in the JSON report"
            lines.append([*step, Piece("words", more)])
    return [[Piece(kind, gist(text, _LONGEST_PIECE)) for kind, text in line] for line in lines]


def _said(row: Difference) -> Iterator[Piece]:
    base, head, about = row.base, row.head, Piece("same", row.about)
    match row.what:
        case "tokens" | "cost":
            amounts = (money(side) if row.what == "cost" else f"{side:,}" for side in (base, head))
            share = f" ({(head - base) / base:+.0%})" if base else ""
            yield Piece("words", f"{row.what.capitalize()}: {' → '.join(amounts)}{share}")
        case "model_calls" if not (base and head):
            yield Piece("words", "No longer asks a model:" if base else "Now also asks a model:")
            yield about
        case "model_calls":
            yield from (Piece("words", f"Model calls, {base} → {head}:"), about)
        case "tools_offered" if not row.about:
            yield from _swapped("offers", base, head)
        case "tool_calls" if isinstance(base, list) and all(map(_is_call, [*base, *head])):
            calls = ([f"{c['tool']}({to_text(c['args'])})" for c in side] for side in (base, head))
            yield from _swapped("calls", *calls)
        case "output" if row.about == "runs" and isinstance(head, bool):
            yield Piece("words", "Now runs" if head else "No longer runs")
        case "output" if row.about == "error" and not (base and head):
            yield Piece("words", "Now fails:" if head else "No longer fails:")
            yield Piece("same", to_text(head or base))
        case "prompt":
            yield from (Piece("words", f"{row.about.capitalize()}:"), *_change(row))
        case _ if row.about:
            yield from (Piece("words", _NOUNS[row.what]), about, Piece("words", ":"), *_change(row))
        case _:
            yield from (Piece("words", f"{_NOUNS[row.what]}:"), *_change(row))


def _is_call(value: Json) -> bool:
    return isinstance(value, dict) and value.keys() == {"tool", "args"}


def _swapped(verb: str, gone: list[str], come: list[str]) -> Iterator[Piece]:
    yield Piece("words", f"Now {verb}" if come else f"No longer {verb}")
    yield from (Piece("added", name) for name in come)
    if gone and come:
        yield Piece("words", "in place of")
    yield from (Piece("removed", name) for name in gone)


def _change(row: Difference) -> Iterator[Piece]:
    if edit := edit_in(row):
        kinds: tuple[Mark, ...] = ("same", "removed", "added", "same")
        yield from (Piece(k, text) for k, text in zip(kinds, edit, strict=True) if text.strip())
        return
    yield from (_value(row.base), Piece("words", "→"), _value(row.head))


def _value(value: Json) -> Piece:
    if value is None:
        return Piece("words", "none")
    return Piece("same", value if isinstance(value, str) and value.strip() else to_json(value))
