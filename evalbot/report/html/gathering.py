"""`--html`: gathers a page's runs, their traces, and the stored runs that it plots."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from evalbot.errors import UsageError
from evalbot.records.analysis.history import History
from evalbot.records.analysis.sampled import Sampled
from evalbot.records.analysis.show import overview
from evalbot.records.analysis.trend import Point, other_points
from evalbot.records.store.codec import Unreadable
from evalbot.records.store.runs import Store
from evalbot.records.store.trace_files import Trace, stored_traces, traces_in
from evalbot.report.html.page import comparison_page, grid_page, run_page
from evalbot.results import GridReport, Report
from evalbot.results.figures import Comparison
from evalbot.results.recorded import RecordedRun


def page_of_report(report: Report, root: Path, parts: Sequence[Report] = ()) -> str:
    """A report's page. `parts` are the shards that it was merged from."""
    if isinstance(report, GridReport):
        return grid_page(report, [_traces(Sampled(run), root) for run in report.runs])
    return page_of_run(Sampled(report), root, parts)


def page_of_stored(run: Sampled, history: History) -> str:
    """With the other columns, if it is one of a grid and they are still stored."""
    record = run.record
    if isinstance(record, Report) and record.grid:
        with contextlib.suppress(UsageError):
            found = (history.find(column.run).record for column in record.grid.columns)
            runs = [one for one in found if isinstance(one, Report)]
            return page_of_report(GridReport.of(runs), history.root)
    return page_of_run(run, history.root)


def page_of_run(run: Sampled, root: Path, parts: Sequence[Report] = ()) -> str:
    sources = [Sampled(part) for part in parts] or [run]
    traces = itertools.chain.from_iterable(_traces(source, root) for source in sources)
    return run_page(run, overview(run, 0), traces, _trend([run, *sources], root))


def page_of_comparison(found: Comparison, before: Sampled, after: Sampled, root: Path) -> str:
    traces = _traces(before, root), _traces(after, root)
    return comparison_page(found, (before, after), traces, _trend([before, after], root))


def _traces(run: Sampled, root: Path) -> Iterator[Trace]:
    record = run.record
    if isinstance(record, RecordedRun):
        yield Trace(key=record.workflow, events=run.samples[0].trace)
    elif any(sample.trace for sample in run.samples):
        yield from traces_in(record)
    else:
        try:
            yield from stored_traces(root, record)
        except Unreadable:
            # The page says of each sample that its trace is not there.
            return


def _trend(runs: Sequence[Sampled], root: Path) -> list[Point]:
    keys = {key for run in runs for key in run.cases}
    others = Store(root).outlines(runs[0].facts.kind, without={run.record.id for run in runs})
    return other_points(map(Sampled, others), keys) if keys else []
