"""A pull request: what merging it would break, in one comment and a status on its head."""

from functools import partial

from evalbot.bot.evaluating import Sides
from evalbot.bot.forge import PullRequest
from evalbot.bot.job import Job
from evalbot.bot.publishing import skip
from evalbot.bot.pull_check import SidesOf, base_of, check_pull, merged_sides
from evalbot.bot.standing import failed_against
from evalbot.errors import Unavailable, UsageError
from evalbot.forges.actions.payloads import PullRequestEvent
from evalbot.forges.actions.runner import ActionsRunner
from evalbot.repo.repository import Repository


def handle(job: Job, runner: ActionsRunner) -> int:
    event = runner.event(PullRequestEvent)
    pull, is_edit = event.pull_request, event.action == "edited"
    if pull.state == "closed":
        return skip(job, "The pull request is closed, so there is nothing to check.")
    if is_edit and not event.changes_the_base:
        return skip(job, "The edit leaves the base as it is, so the last check stands.")
    job.is_read_only = pull.is_from_fork
    # After a change of base, the job's merge commit may still be with the old one.
    is_merged = job.forge.makes_merge_commits and not is_edit
    sides_of = partial(_given_sides, pull, runner.sha) if is_merged else partial(_sides, job, pull)
    if runner.is_rerun and not (job.is_read_only or job.shard):
        if not is_merged:
            # The event is the old one, and may name a base that the pull request has left.
            pull.base = job.with_retry(job.forge.pull, pull.number).base
        _require_no_later_failure(job, pull, sides_of, is_merged)
    return check_pull(job, pull, sides_of).exit_code


def _require_no_later_failure(
    job: Job, pull: PullRequest, sides_of: SidesOf, is_merged: bool
) -> None:
    """GitHub re-runs a job with its old merge commit, however far the base has moved since."""
    if later := failed_against(job, pull):
        with job.open_repository() as repository:
            sides = sides_of(repository)
        if (base := str(sides.base.sha)) != later and (is_merged or sides.warning):
            raise UsageError(
                f"This run compares with `{base[:7]}`, and the same commit last failed against "
                f"`{later[:7]}`. The status stays as it is; comment `/eval rerun` to check again."
            )


def _sides(job: Job, pull: PullRequest, repository: Repository) -> Sides:
    return merged_sides(base_of(job, pull), pull.head.sha, repository)


def _given_sides(pull: PullRequest, merge: str | None, repository: Repository) -> Sides:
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
