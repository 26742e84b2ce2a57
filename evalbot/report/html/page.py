"""Puts the page together."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from evalbot.records.analysis.findings import Overview
from evalbot.records.analysis.sampled import Sampled
from evalbot.records.analysis.trend import Point, point_of
from evalbot.records.store.trace_files import Trace
from evalbot.report import (
    behaviour,
    classes,
    comparison,
    coverage,
    details,
    fixes,
    grid,
    metrics,
    tables,
)
from evalbot.report.headline import Headline, Tone, headline
from evalbot.report.html import plots
from evalbot.report.html.packing import packed
from evalbot.report.html.prompts import prompts
from evalbot.report.html.results import Results
from evalbot.report.text import printable
from evalbot.results import GridReport, Report
from evalbot.results.figures import Comparison
from evalbot.wording import plural

_SCRIPTS = ("elements.js", "aligning.js", "detail.js", "table.js")
_VERDICTS: dict[str, Tone] = {"better": "good", "worse": "bad", "unknown": "doubtful"}
_ENDINGS: dict[str | None, Tone] = {"succeeded": "good", "failed": "bad", "error": "doubtful"}

Notice = tuple[Tone, str]


def run_page(
    run: Sampled, overview: Overview, traces: Iterable[Trace], earlier: Sequence[Point]
) -> str:
    """One run's page. `earlier` are the other runs to plot."""
    results, facts = Results(), run.facts
    results.add_run(run, traces)
    report = run.record if isinstance(run.record, Report) else None
    ending = Headline(_ENDINGS.get(facts.status, "neutral"), f"Recorded run: {facts.status}")
    notices = list(_notices(report)) if report else []
    notices += [("neutral", f"{s.name}: {s.comment}") for s in run.given if s.comment]
    return _rendered(
        results,
        sides=["Base", "Head"] if report and report.command == "check" else ["Passes"],
        headline=headline(report) if report else ending,
        runs={"this run": run},
        earlier=earlier,
        report=report,
        overview=overview,
        notices=notices,
    )


def comparison_page(
    found: Comparison,
    runs: tuple[Sampled, Sampled],
    traces: tuple[Iterable[Trace], Iterable[Trace]],
    earlier: Sequence[Point],
) -> str:
    results = Results()
    results.add_comparison(found, runs, traces)
    reports = [run.record for run in runs if isinstance(run.record, Report)]
    notes = [*found.notes, *comparison.left_out(found)]
    notes += [note for report in reports for note in (report.error, *report.warnings) if note]
    return _rendered(
        results,
        sides=["Before", "After"],
        headline=Headline(_VERDICTS.get(found.verdict, "neutral"), comparison.verdict(found)),
        runs=dict(zip(("before", "after"), runs, strict=True)),
        earlier=earlier,
        totals=comparison.total_rows(plural(len(found.cases), "case"), found.total),
        notices=[("doubtful", note) for note in dict.fromkeys(notes)],
    )


def grid_page(report: GridReport, traces: Sequence[Iterable[Trace]]) -> str:
    results = Results()
    results.add_grid(report, traces)
    runs = [Sampled(run).facts for run in report.runs]
    return _rendered(
        results,
        sides=[column.name for column in report.columns],
        headline=grid.headline(report),
        runs={},
        earlier=(),
        grid={"runs": runs, "figures": grid.figures(report), "key": grid.KEY},
        notices=[("doubtful", note) for note in grid.notes(report)],
    )


def _notices(report: Report) -> Iterator[Notice]:
    yield from (("bad", str(problem)) for problem in report.problems)
    for text, blocks in details.gap_lines(report):
        yield "bad" if blocks else "doubtful", text
    yield from (("doubtful", text) for text in (*report.warnings, *fixes.remarks(report)))
    yield from (("neutral", text) for text in metrics.advice(report))
    yield from (("neutral", details.change_line(step)) for step in report.steps)
    if shard := report.shard:
        yield "neutral", f"This is shard {shard.index} of {shard.count} alone."


def _rendered(
    results: Results,
    sides: list[str],
    runs: dict[str, Sampled],
    earlier: Sequence[Point],
    **parts: Any,
) -> str:
    style = _asset("page.css")
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    points = [*earlier, *filter(None, map(point_of, runs.values()))]
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals.update(
        behaviour=behaviour, details=details, fixes=fixes, tables=tables, plots=plots
    )
    environment.globals.update(classes=classes, coverage=coverage, metrics=metrics, prompts=prompts)
    return environment.from_string(_asset("page.html.jinja")).render(
        {"report": None, "overview": None, "totals": None, "grid": None} | parts,
        runs={name: run.facts for name, run in runs.items()},
        trend=plots.plots(points, {run.record.id: name for name, run in runs.items()}),
        sides=sides,
        count=len(results.rows),
        rows=Markup(packed(results.rows)),
        parcels=map(Markup, results.parcels.all()),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
    )


def _asset(name: str) -> str:
    return files("evalbot.report.html").joinpath(name).read_text("utf-8")


def _hash(source: str) -> str:
    """By which the browser runs that source, and nothing else."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
