"""A comment, which may hold `/eval` commands."""

from evalbot.bot.commands.obeying import NewComment, obey
from evalbot.bot.job import Job
from evalbot.bot.publishing import skip
from evalbot.forges.actions.payloads import IssueCommentEvent
from evalbot.forges.actions.runner import ActionsRunner


def handle(job: Job, runner: ActionsRunner) -> int:
    event = runner.event(IssueCommentEvent)
    author, repository = event.comment.user, event.repository
    if event.action != "created" or author is None or author.is_bot:
        return skip(job, "Only a person's new comment can hold a command.")
    new = NewComment(
        event.comment.id,
        event.comment.body or "",
        author.login,
        event.issue,
        str(repository.default_branch),
        is_by_a_writer=repository.permissions is not None and repository.permissions.push,
    )
    return obey(job, new)
