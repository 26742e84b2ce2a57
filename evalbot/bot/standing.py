"""A commit has one status. These keep a check from overwriting a failure that still holds."""

import contextlib
import itertools

from evalbot.bot import comment
from evalbot.bot.forge import PullRequest, Refused, Source
from evalbot.bot.job import Job
from evalbot.results import Report

# Of the keys that a comment keeps, in characters.
_ROOM = 4000


def failed_against(job: Job, pull: PullRequest) -> str | None:
    """The base against which the latest check of this head did not pass, if any."""
    try:
        shown = comment.shown_for(job, pull.number, pull.head.sha)
    except Refused as refused:
        # A token that may not read comments has written none.
        if refused.is_forbidden:
            return None
        raise
    return next((one.base for one in shown if not one.passed), None)


def blocked_before(job: Job, pull: PullRequest) -> list[str]:
    """The keys of the evals that blocked in the pull request's last check."""
    try:
        return [key for shown in comment.shown_for(job, pull.number) for key in shown.blocked]
    except Refused as refused:
        # Any other job says so when it comes to write the comment.
        if job.shard:
            remedy = "A shard needs `pull-requests: read`"
            job.runner.annotate("warning", f"The last check could not be read. {remedy}: {refused}")
        return []


def still_blocked(report: Report, before: list[str]) -> list[str]:
    """The evals that block now, and those that did and which this check did not get to judge."""
    keys = [result.key for result in report.evals if result.blocks and result.outcome == "failed"]
    unjudged = {result.key for result in report.evals if result.outcome == "error"}
    keys += (key for key in before if key in unjudged or report.error or report.problems)
    sizes = itertools.accumulate(map(len, keys))
    return [key for key, size in zip(keys, sizes, strict=True) if size <= _ROOM]


def failing_twin(job: Job, pull: PullRequest) -> int | None:
    """The number of another open pull request for which the same head has not passed."""
    head = pull.head
    source = Source(head.repo.full_name, head.ref) if pull.is_from_fork and head.repo else None
    with contextlib.suppress(Refused):
        for other in job.with_retry(job.forge.pulls_at, head.sha, source):
            if other.number == pull.number:
                continue
            if not all(one.passed for one in comment.shown_for(job, other.number, head.sha)):
                return other.number
    return None
