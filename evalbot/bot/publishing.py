"""Shows a report on the job's own page, which takes no permission."""

from collections.abc import Sequence
from functools import partial

from evalbot.bot.annotations import annotate
from evalbot.bot.job import Job
from evalbot.bot.page import leave_page
from evalbot.bot.shards import leave_shard
from evalbot.records.analysis.trend import Point
from evalbot.report.json_report import json_report
from evalbot.report.junit import junit
from evalbot.report.markdown import COMMENT_LIMIT, comment
from evalbot.report.markdown_text import Markdown
from evalbot.report.terminal import terminal
from evalbot.results import Report


def publish(
    job: Job,
    report: Report,
    *,
    head: str | None = None,
    key: str | None = None,
    commands: Markdown | None = None,
    hidden: str = "",
    earlier: Sequence[Point] = (),
) -> str:
    """Returns the comment. `head` is the commit to name; `key` says how to get a missing key.

    The comment lists `commands` for people, and ends with `hidden` for evalbot's later jobs.
    The page plots the `earlier` runs.
    """
    render = partial(comment, report, head=head, name=job.name, key_advice=key, commands=commands)
    body = render(link=job.runner.run_url, limit=COMMENT_LIMIT - len(hidden)) + hidden
    job.runner.log(terminal(report))
    annotate(job.runner, report)
    # A night's notes, a command's answer or a second check may follow.
    job.runner.summarise(render(limit=job.runner.summary_room // 2))

    totals = report.totals
    ran_code = report.sandbox and (job.cache / "footprints").is_dir()
    left_more = totals.tokens or totals.assistant_tokens or ran_code
    outputs: dict[str, object] = {
        "gate": report.gate,
        "passed": totals.passed,
        "failed": totals.failed,
        "errors": totals.error,
        "skipped": totals.skipped,
        # For the action alone, which uploads the cache only when there is more in it.
        "new-replies": "true" if left_more and job.cache.is_dir() else "false",
    }
    for output, name, text in (
        ("json", "report.json", json_report(report)),
        ("markdown", "report.md", body),
        ("junit", "junit.xml", junit(report)),
    ):
        outputs[output] = path = job.scratch / name
        path.write_text(text, "utf-8")
    job.runner.set_outputs(outputs)
    leave_page(job, report, earlier)
    leave_shard(job, report)
    return body


def skip(job: Job, why: str) -> int:
    """Ends a job whose event leaves nothing to check. It sets no status, so it is no pass."""
    job.runner.annotate("notice", why)
    job.runner.summarise(f"{why}\n")
    job.runner.set_outputs({"gate": "skipped"})
    return 0
