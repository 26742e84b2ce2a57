"""Checks a pull request, and says so in its status and its one comment."""

import contextlib
from collections.abc import Callable

from evalbot.bot import missing_keys
from evalbot.bot.artifact import leave_report
from evalbot.bot.comment import keep_comment
from evalbot.bot.committing import tip
from evalbot.bot.evaluating import Sides, check_change, touches_nothing
from evalbot.bot.forge import PullRequest
from evalbot.bot.hints import hints
from evalbot.bot.job import Job
from evalbot.bot.publishing import publish
from evalbot.bot.shown import LONGEST, Shown, ShownFix
from evalbot.bot.standing import blocked_before, failing_twin, still_blocked
from evalbot.bot.status import CommitStatus
from evalbot.bot.suggesting import suggest
from evalbot.commands.check import Fixing
from evalbot.errors import EvalbotError
from evalbot.fixes.line_edits import line_edits, whole_files
from evalbot.repo.edits import Edits
from evalbot.repo.merging import carried, merge_commit
from evalbot.repo.repository import Repository
from evalbot.report import fixes
from evalbot.results import Report

SidesOf = Callable[[Repository], Sides]


def check_pull(
    job: Job,
    pull: PullRequest,
    sides_of: SidesOf,
    *,
    commanded: bool = False,
    cache: bool = True,
    fixing: Fixing = "unasked",
    former_head: str | None = None,
) -> Report:
    """Checks a pull request and publishes the result.

    The forge may still name `former_head` for a moment after evalbot's own commit.
    """
    head, status = pull.head.sha, CommitStatus(job, pull.head.sha)
    with status.pending():
        before = blocked_before(job, pull)
        report = check_change(
            job,
            sides_of,
            trusted=pull.is_trusted,
            cache=cache,
            fixing=fixing,
            blocked_before=before,
        )
        if job.shard:
            publish(job, report, head=head)
            return report
        # A command's job has the secrets, so there a missing key is simply missing.
        advice = None if commanded else missing_keys.advice(report, pull)
        shown = _shown(job, pull, report, still_blocked(report, before))
        body = publish(
            job,
            report,
            head=head,
            key=advice.for_comment if advice else None,
            commands=hints(report, pull, can_apply=shown.fix is not None),
            hidden=shown.line,
        )
        if not (pull.is_trusted or commanded):
            leave_report(job, head, report)
        if advice and missing_keys.only_keys_are_missing(report):
            status.set("pending", advice.for_status)
        elif report.gate == "passed" and (other := failing_twin(job, pull)):
            status.set(
                "failure",
                f"Passes for #{pull.number}, but not for #{other}, which has the same head",
            )
        else:
            status.conclude(report, shown.seal)
    # Gitea lets a fork's job comment, which would pass for a verdict and leave no status.
    if job.is_read_only and job.refusals:
        return report
    # Into another branch than the default, only the comment tells a fork's later job of this check.
    is_for_default = pull.base.repo is not None and pull.base.ref == pull.base.repo.default_branch
    is_quiet = touches_nothing(report) and (pull.is_trusted or is_for_default)
    heads = {head, former_head or head}
    if keep_comment(job, pull.number, heads, body, only_edit=is_quiet) and shown.fix:
        suggest(job, pull, str(report.base), shown.fix.edits, fixes.title(report.fixes[0]))
    return report


def base_of(job: Job, pull: PullRequest) -> str:
    """The pull request's own `base.sha` does not follow its base branch."""
    return tip(job, pull.base.ref) or pull.base.sha


def merged_sides(base: str, head: str, repository: Repository) -> Sides:
    """The sides to check, for a job that is given no merge commit, or one that may lag."""
    if merge := merge_commit(repository, base, head):
        return Sides(repository.commit(base), repository.commit(merge))
    return Sides(
        repository.commit(repository.merge_base(base, head)),
        repository.commit(head),
        "the branch could not be merged, so the head was compared with its merge base",
    )


def fix_on_head(repository: Repository, report: Report, head: str) -> Edits:
    merged = repository.commit(str(report.head))
    edits = whole_files(merged, report.fixes[0].edits)
    return carried(repository, edits, merged, repository.commit(head))


def _shown(job: Job, pull: PullRequest, report: Report, blocked: list[str]) -> Shown:
    head, passed = pull.head.sha, report.gate == "passed"
    shown = Shown(head=head, base=report.base, into=pull.base.ref, passed=passed, blocked=blocked)
    # The fixes of several shards were not proven together.
    if len(report.fixes) != 1:
        return shown
    failing = {result.key for result in report.evals if result.outcome == "failed"}
    with contextlib.suppress(EvalbotError), job.open_repository() as repository:
        edits = line_edits(repository.commit(head), fix_on_head(repository, report, head))
        fix = ShownFix(edits=edits, leaves=sorted(failing.difference(report.fixes[0].fixes)))
        if edits and len((with_fix := shown.model_copy(update={"fix": fix})).line) <= LONGEST:
            return with_fix
    return shown
