"""The report for a person at a terminal, or for a CI log."""

import shlex
from collections import Counter
from collections.abc import Iterator

import click

from evalbot.report import behaviour, classes, coverage, details, fixes, metrics, step_diffs, tables
from evalbot.report.grouping import WORST_CASES_SHOWN, Group, groups
from evalbot.report.headline import Headline, Tone, headline, tone_of
from evalbot.report.text import for_log, paragraphs
from evalbot.results import EvalResult, Report, StepChange
from evalbot.wording import plural, quoted_names

MOST_PASSES_LISTED = 20

_MARKS = {"good": "✓", "bad": "✗", "doubtful": "!", "neutral": "·"}
_COLOURS = {"good": "green", "bad": "red", "doubtful": "yellow", "neutral": None}


def terminal(report: Report) -> str:
    """The report as text, with colours that `click.echo` drops where there is no terminal."""
    if report.problems:
        sections = [[_line(str(problem)) for problem in report.problems], _verdict(report)]
    elif report.command in ("list", "lint"):
        sections = [_listing(report), _notes(report), _count(report)]
    else:
        grouped = groups(report)
        worst = (result for group in grouped for result in group.failures[:WORST_CASES_SHOWN])
        failures = [list(failure_lines(result, report)) for result in worst]
        changes = [line for step in report.steps for line in _change(step)]
        mends = [_line(text, tone) for text, tone in fixes.terminal_lines(report)]
        sections = [
            changes,
            _behaviour(report),
            _rows(grouped),
            *failures,
            list(_metrics(report)),
            mends,
            _coverage(report),
            _notes(report),
            _verdict(report),
        ]
    return paragraphs(*sections)


def _line(text: str, tone: Tone = "neutral", *, bold: bool = False, dim: bool = False) -> str:
    return click.style(for_log(text), fg=_COLOURS[tone], bold=bold or None, dim=dim or None)


def _change(step: StepChange) -> Iterator[str]:
    yield _line(f"~ {details.change_line(step)}")
    yield from (_line(text, tone) for text, tone in step_diffs.terminal_lines(step))


def _behaviour(report: Report) -> list[str]:
    if not (summary := behaviour.summary(report)):
        return []
    lines = [_line(f"Behaviour: {summary}", bold=True)]
    lines += (_line(f"  {behaviour.as_text(line)}") for line in behaviour.facts(report))
    samples = (f"  one sample: {behaviour.as_text(line)}" for line in behaviour.samples(report))
    return lines + [_line(text, dim=True) for text in samples]


def _metrics(report: Report) -> Iterator[str]:
    for subject, rows in metrics.by_eval(report):
        yield _line(f"Metrics of {subject}", bold=True)
        for row in rows:
            tone, indent = metrics.tone_of(row), "" if row.slice is None else "  "
            yield _line(f"  {indent}{_MARKS[tone]} {metrics.line(row)}", tone)
            yield from (_line(f"      {flips}", dim=True) for flips in metrics.flips(row))
    for table in classes.tables(report):
        yield _line(f"Classes of {table.eval}: {table.summary}", bold=True)
        yield from (f"  {row}" for row in tables.table([table.header, *table.rows]))
        if table.left_out:
            yield _line(f"  …and {table.left_out:,} more", dim=True)
    yield from map(_line, metrics.advice(report))


def _columns(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [min(max(map(len, column)), 48) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _rows(grouped: list[Group]) -> list[str]:
    passes = sum(group.is_plain_pass for group in grouped)
    if passes > MOST_PASSES_LISTED:
        grouped = [group for group in grouped if not group.is_plain_pass]
    texts = _columns([_row(group) for group in grouped])
    lines = [_line(text, g.tone) for text, g in zip(texts, grouped, strict=True)]
    if passes > MOST_PASSES_LISTED:
        lines.append(_line(f"✓ {passes:,} passed", "good"))
    return lines


def _row(group: Group) -> tuple[str, ...]:
    result, aside = group.worst, _aside(group.worst)
    if group.is_dataset:
        why = f"; {aside}" if result.outcome == "skipped" else ""
        aside = f"{plural(len(group.results), 'case')}: {group.counts}{why}"
    name = f"{_MARKS[group.tone]} {result.id}"
    return name, result.step or "(workflow)", group.standing, aside


def _aside(result: EvalResult) -> str:
    return (result.reason if result.outcome == "skipped" else details.sample_counts(result)) or ""


def failure_lines(result: EvalResult, report: Report) -> Iterator[str]:
    tone = tone_of(result)
    yield _line(f"{_MARKS[tone]} {result.key}  ({result.file}:{result.line})", tone, bold=True)
    # A dataset's row has no room for them.
    if result.case is not None and (counts := details.sample_counts(result)):
        yield _line(f"  {counts}")
    if details.own_reason(result):
        yield _line(f"  {result.reason}")
    for line in (result.request_diff or "").splitlines():
        yield _line(f"  sent {line}")
    for check in details.bad_checks(result):
        old = " (fails on the base too)" if check.base_outcome == "failed" else ""
        message = f": {check.message}" if check.message else ""
        yield _line(f"  {check.name}{old}{message}")
        for line in details.comparison(check):
            colour: Tone = "good" if line[0] == "-" else "bad" if line[0] == "+" else "neutral"
            yield _line(f"    {line}", colour)
    yield from (_line(f"  called {line}", dim=True) for line in details.call_lines(result.calls))
    yield from (_line(f"  printed {line}", dim=True) for line in details.log_lines(result))
    if report.command == "check":
        yield _line(f"  reproduce: {details.reproduce_command(result, report)}", dim=True)


def _coverage(report: Report) -> list[str]:
    if (summary := coverage.summary(report)) is None:
        return []
    if report.command == "check":
        return [_line(summary)]
    heading, *rows = _columns(coverage.table(report))
    lines = [_line(heading, dim=True), *map(_line, rows), _line(summary)]
    if idle := coverage.tools_never_called(report):
        lines.append(_line(f"Offered and never called: {quoted_names(idle)}", "doubtful"))
    return lines


def _notes(report: Report) -> list[str]:
    errors = details.errors_by_reason(report).items()
    notes = [(f"{details.some_ids(results)}: {reason}", False) for reason, results in errors]
    notes += details.gap_lines(report)
    notes += [(hint, False) for hint in _renames_to_follow(report)]
    notes += [(f"warning: {warning}", False) for warning in report.warnings]
    tones: dict[bool, Tone] = {True: "bad", False: "doubtful"}
    return [_line(f"{_MARKS[tones[blocks]]} {text}", tones[blocks]) for text, blocks in notes]


def _renames_to_follow(report: Report) -> Iterator[str]:
    for step in (step for step in report.steps if step.renamed_from):
        old = step.workflow, step.renamed_from, "on"
        if lost := next((r for r in report.evals if (r.workflow, r.step, r.state) == old), None):
            command = shlex.join(["evalbot", "decide", lost.id, "repoint", step.step])
            yield f"`{command}` follows the rename in every eval"


def _verdict(report: Report) -> list[str]:
    line = headline(report)
    if any(fix.applied for fix in report.fixes):
        line = Headline("neutral", "The results above are from before the fix; check again")
    facts = [] if report.problems else [_line(" · ".join(details.closing_facts(report)), dim=True)]
    return [_line(line.text, line.tone, bold=True), *facts]


def _listing(report: Report) -> list[str]:
    firsts = {(result.id, result.fit): result for result in report.evals}.values()
    results = [r for r in firsts if report.command == "list" or r.fit != "current"]
    cases = Counter((r.id, r.fit) for r in report.evals if r.case is not None)
    rows: list[tuple[str, ...]] = []
    for r in results:
        count = plural(cases[r.id, r.fit], "case") if r.case is not None else None
        aside = "; ".join(filter(None, [count, r.reason]))
        rows.append((r.id, r.step or "(workflow)", r.state, r.fit, aside))
    return [
        _line(text, "neutral" if result.fit == "current" else "doubtful")
        for text, result in zip(_columns(rows), results, strict=True)
    ]


def _count(report: Report) -> list[str]:
    if not report.evals:
        return [_line("No evals found. `evalbot init` writes a first one.", "doubtful")]
    evals = plural(len({result.id for result in report.evals}), "eval")
    return [_line(f"The files are valid: {evals}.", "good")] if report.command == "lint" else []
