"""A check spread over a matrix: each shard leaves its report, and one job merges them."""

from pathlib import Path

from evalbot.bot.job import Job
from evalbot.commands.merge import merge, read_report
from evalbot.errors import UsageError
from evalbot.report.json_report import json_report
from evalbot.results import Report


def leave_shard(job: Job, report: Report) -> None:
    if job.shard:
        kind = f"shard-{job.shard[0]}"
        job.upload(kind, f"{job.artifact_name(kind)}.json", json_report(report))


def merged_shards(job: Job, head: str | None) -> Report:
    paths = sorted(Path(str(job.shard_reports)).glob(f"{job.artifact_name('shard-*')}.json"))
    remedy = "re-run all jobs"
    if not paths:
        raise UsageError(f"no shard left a report; {remedy}")
    try:
        report = merge([read_report(path) for path in paths])
    except UsageError as error:
        raise UsageError(f"{error}; {remedy}") from None
    if report.head != head and not report.error:
        raise UsageError(f"the shards checked another commit; {remedy}")
    return report
