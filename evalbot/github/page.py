"""The HTML page, for the action to upload."""

from collections.abc import Sequence

from evalbot.app.show import overview
from evalbot.github.job import Job
from evalbot.records.sampled import Sampled
from evalbot.records.trace_files import Trace, traces_in
from evalbot.records.trend import Point
from evalbot.report.html.page import run_page
from evalbot.results import Report


def leave_page(job: Job, report: Report, earlier: Sequence[Point]) -> None:
    """A shard has a page of its own, since the job that merges gets no traces."""
    run, hide = Sampled(report), job.runner.redactor.value
    traces = (Trace.model_validate(hide(trace.model_dump())) for trace in traces_in(report))
    name = job.artifact_name(f"page-{job.shard[0]}" if job.shard else "page") + ".html"
    (path := job.scratch / name).write_text(
        run_page(run, overview(run, 0), traces, earlier), "utf-8"
    )
    job.runner.set_outputs({"html": path, "page-name": name if report.evals else ""})
