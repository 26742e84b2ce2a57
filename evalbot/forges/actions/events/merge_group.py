"""A merge queue's group: the status that lets it merge. There is nowhere to comment."""

from functools import partial

from evalbot.bot.committing import tip
from evalbot.bot.evaluating import Sides, check_change
from evalbot.bot.job import Job
from evalbot.bot.publishing import publish
from evalbot.bot.status import CommitStatus
from evalbot.forges.actions.payloads import MergeGroup, MergeGroupEvent
from evalbot.forges.actions.runner import ActionsRunner
from evalbot.repo.repository import Repository


def handle(job: Job, runner: ActionsRunner) -> int:
    group = runner.event(MergeGroupEvent).merge_group
    status = CommitStatus(job, group.head_sha)
    with status.pending():
        report = check_change(job, partial(_sides, job, group))
        publish(job, report)
        status.conclude(report)
    return report.exit_code


def _sides(job: Job, group: MergeGroup, repository: Repository) -> Sides:
    """A green entry can take those before it into the target branch, so it answers for them too."""
    target = tip(job, group.base_ref.removeprefix("refs/heads/")) or group.base_ref
    base = repository.merge_base(target, group.base_sha)
    return Sides(repository.commit(base), repository.commit(group.head_sha))
