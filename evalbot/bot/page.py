"""The HTML page, for the action to upload."""

from collections.abc import Sequence

from evalbot.bot.job import Job
from evalbot.records.analysis.sampled import Sampled
from evalbot.records.analysis.show import overview
from evalbot.records.analysis.trend import Point
from evalbot.records.store.trace_files import traces_in
from evalbot.report.html.page import run_page
from evalbot.results import Report


def leave_page(job: Job, report: Report, earlier: Sequence[Point]) -> None:
    """Writes the page where the action uploads it from.

    A shard has a page of its own, since the job that merges gets no traces.
    """
    run, traces = Sampled(report), traces_in(report)
    name = job.artifact_name(f"page-{job.shard[0]}" if job.shard else "page") + ".html"
    (path := job.scratch / name).write_text(
        run_page(run, overview(run, 0), traces, earlier), "utf-8"
    )
    is_uploaded = bool(report.evals)
    if _holds_live_answers(report) and not job.runner.is_private:
        is_uploaded = False
        why = "it holds what live tools answered, and the repository may be public"
        job.runner.annotate("notice", f"The HTML page is not uploaded: {why}.")
    job.runner.set_outputs({"html": path, "page-name": name if is_uploaded else ""})


def _holds_live_answers(report: Report) -> bool:
    """All else on the page comes from the repository's files, and what models make of them."""
    calls = [call for result in report.evals for call in result.calls]
    for replay in (replay for result in report.evals for replay in result.replays):
        calls += (event.call for event in replay.trace if event.call)
    return any(call.source == "live" for call in calls)
