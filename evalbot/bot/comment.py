"""Comments that evalbot keeps up to date, each found again by its first line."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from evalbot.bot.job import Job
from evalbot.bot.shown import Shown, shown_in
from evalbot.forges.github.refusals import Refused
from evalbot.privacy.masker import without_keys
from evalbot.report.markdown import marker

if TYPE_CHECKING:
    from github.IssueComment import IssueComment
    from github.Repository import Repository

PERMISSION = "pull-requests: write"


def keep_comment(job: Job, number: int, heads: Collection[str], body: str) -> bool:
    """The one comment on a pull request, unless that has moved on from the commits `heads`."""

    def is_current(repository: "Repository") -> bool:
        if repository.get_pull(number).head.sha in heads:
            return True
        job.runner.annotate("notice", "The comment is left to the run for the newer commit.")
        return False

    try:
        return write(job, number, marker(job.name), body, is_wanted=is_current)
    except Refused as refused:
        job.warn_of(refused, "The comment could not be written")
        return False


def read(job: Job, number: int, mark: str, permission: str = PERMISSION) -> str:
    """evalbot's own comment that starts with `mark`; empty if there is none."""

    def find(repository: "Repository") -> str:
        own = _own(job, _marked(repository, number, mark))
        return own[0].body if own else ""

    return job.api.with_retry(permission, find)


def shown_for(job: Job, number: int, head: str | None = None) -> list[Shown]:
    """What the pull request's comments say of the commit `head`, or of any.

    Any bot's counts, since an App cannot know who it is before it has written something.
    """

    def find(repository: "Repository") -> list[Shown]:
        marked = _marked(repository, number, marker(job.name))
        trusted = [c for c in marked if c.user and c.user.type == "Bot"] + _own(job, marked)
        reports = filter(None, (shown_in(comment.body) for comment in trusted))
        return [shown for shown in reports if head in (None, shown.head)]

    return job.api.with_retry(PERMISSION, find)


def write(
    job: Job,
    number: int,
    mark: str,
    body: str,
    *,
    permission: str = PERMISSION,
    is_wanted: "Callable[[Repository], bool]" = lambda _: True,
) -> bool:
    """Creates or edits the comment that starts with `mark`."""
    body = without_keys(body)

    def create_or_edit(repository: "Repository") -> bool:
        marked = _marked(repository, number, mark)
        own = _own(job, marked)
        # Asked last, to leave a newer run the least time to write in between.
        if not is_wanted(repository):
            return False
        if own:
            kept, *extras = own
            if kept.body != body:
                kept.edit(body)
        else:
            # An App that may not set a status learns only here who it is.
            author = repository.get_issue(number).create_comment(body).user
            extras = [c for c in marked if c.user and author and c.user.login == author.login]
        # Two runs at once can each post a first comment. One goes at a time, to bound the requests.
        if extras:
            extras[0].delete()
        return True

    return job.api.with_retry(permission, create_or_edit)


def _marked(repository: "Repository", number: int, mark: str) -> "list[IssueComment]":
    # At the very start, so that a reply which quotes the comment is not taken for it.
    comments = repository.get_issue(number).get_comments()
    return [comment for comment in comments if (comment.body or "").startswith(mark)]


def _own(job: Job, comments: "list[IssueComment]") -> "list[IssueComment]":
    return [c for c in comments if c.user and c.user.login == job.api.whoami()]
