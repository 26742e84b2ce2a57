"""A push: what the pushed commits broke."""

import contextlib
from functools import partial

from evalbot.bot.evaluating import Sides, check_change
from evalbot.bot.job import Job
from evalbot.bot.publishing import publish, skip
from evalbot.bot.status import CommitStatus
from evalbot.errors import Unavailable, UsageError
from evalbot.forges.actions.payloads import PushEvent, is_zero
from evalbot.forges.actions.runner import ActionsRunner
from evalbot.repo.repository import Repository


def handle(job: Job, runner: ActionsRunner) -> int:
    push = runner.event(PushEvent)
    if is_zero(push.after):
        return skip(job, "The push deleted a branch or tag, so there is nothing to check.")
    # For an annotated tag, `after` names the tag and GITHUB_SHA its commit.
    head = runner.sha if runner.sha and push.ref.startswith("refs/tags/") else push.after
    # A harmless last push would otherwise turn its pull request's red status green.
    status = CommitStatus(job, head, suffix=" (push)")
    with status.pending():
        report = check_change(job, partial(_sides, push, head))
        publish(job, report)
        status.conclude(report)
    return report.exit_code


def _sides(push: PushEvent, sha: str, repository: Repository) -> Sides:
    head, warning = repository.commit(sha), None
    if not is_zero(push.before):
        try:
            return Sides(repository.commit(push.before), head)
        except (Unavailable, UsageError):
            warning = f"`{push.before[:7]}` could not be fetched, so the whole branch was checked"
    default = push.repository.default_branch
    # The default branch is its own merge base, against which nothing would have changed.
    if default and push.ref != f"refs/heads/{default}":
        with contextlib.suppress(Unavailable, UsageError):
            fork_point = repository.merge_base(f"origin/{default}", sha)
            return Sides(repository.commit(fork_point), head, warning)
    return Sides(repository.nothing(), head, warning)
