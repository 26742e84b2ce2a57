"""A pull request: what merging it would break, in one comment and a status on its head."""

from functools import partial

from evalbot.bot.evaluating import Sides
from evalbot.bot.job import Job
from evalbot.bot.publishing import skip
from evalbot.bot.pull_check import SidesOf, check_pull
from evalbot.bot.standing import failed_against
from evalbot.errors import Unavailable, UsageError
from evalbot.forges.actions.payloads import PullRequest, PullRequestEvent
from evalbot.repo.repository import Repository


def handle(job: Job) -> int:
    pull = job.event(PullRequestEvent).pull_request
    if pull.state == "closed":
        return skip(job, "The pull request is closed, so there is nothing to check.")
    job.is_read_only = pull.is_from_fork
    sides_of = partial(_sides, pull, job.sha)
    if job.is_rerun and not (job.is_read_only or job.shard):
        _require_no_later_failure(job, pull, sides_of)
    return check_pull(job, pull, sides_of).exit_code


def _require_no_later_failure(job: Job, pull: PullRequest, sides_of: SidesOf) -> None:
    """GitHub re-runs a job with its old merge commit, however far the base has moved since."""
    if later := failed_against(job, pull):
        with job.open_repository() as repository:
            base = str(sides_of(repository).base.sha)
        if base != later:
            raise UsageError(
                f"This run compares with `{base[:7]}`, and the same commit last failed against "
                f"`{later[:7]}`. The status stays as it is; comment `/eval rerun` to check again."
            )


def _sides(pull: PullRequest, merge: str | None, repository: Repository) -> Sides:
    try:
        parents = repository.parents(merge) if merge else []
    except (Unavailable, UsageError):
        # GitHub drops a merge commit once it has made a newer one.
        parents = []
    if merge and parents[1:] == [pull.head.sha]:
        return Sides(repository.commit(parents[0]), repository.commit(merge))
    fork_point = repository.merge_base(pull.base.sha, pull.head.sha)
    return Sides(
        repository.commit(fork_point),
        repository.commit(pull.head.sha),
        "GitHub's merge commit was not to be had, so the head was compared with its merge base",
    )
