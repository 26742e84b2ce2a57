"""A merge queue's group: the status that lets it merge. There is nowhere to comment."""

from evalbot.github.evaluating import Sides, check_change
from evalbot.github.job import Job
from evalbot.github.payloads import MergeGroupEvent
from evalbot.github.publishing import publish
from evalbot.github.status import Status


def handle(job: Job) -> int:
    group = job.event(MergeGroupEvent).merge_group
    status = Status(job, group.head_sha)
    with status.pending():
        report = check_change(
            job, lambda repo: Sides(repo.commit(group.base_sha), repo.commit(group.head_sha))
        )
        publish(job, report)
        status.conclude(report)
    return report.exit_code
