"""The one comment on a pull request."""

from typing import TYPE_CHECKING

from evalbot.github.job import Job
from evalbot.github.refusals import Refused
from evalbot.report.markdown import marker

if TYPE_CHECKING:
    from github.Repository import Repository


def keep_comment(job: Job, number: int, head: str, body: str) -> None:
    """Creates or edits it, unless the pull request has moved on from the commit `head`."""

    def write(repository: "Repository") -> None:
        issue = repository.get_issue(number)
        # At the very start, so that a reply which quotes the comment is not taken for it.
        marked = [c for c in issue.get_comments() if (c.body or "").startswith(marker(job.name))]
        ours = [c for c in marked if c.user and c.user.login == job.api.whoami()]
        # Asked last, to leave a newer run the least time to write in between.
        if repository.get_pull(number).head.sha != head:
            job.runner.annotate("notice", "The comment is left to the run for the newer commit.")
            return
        if ours:
            kept, *extras = ours
            if kept.body != body:
                kept.edit(body)
        else:
            # An App that may not set a status learns only here who it is.
            author = issue.create_comment(body).user
            extras = [c for c in marked if c.user and author and c.user.login == author.login]
        # Two runs at once can each post a first comment. One goes at a time, to bound the requests.
        if extras:
            extras[0].delete()

    try:
        job.api.with_retry("pull-requests: write", write)
    except Refused as refused:
        job.warn_of(refused, "The comment could not be written")
