"""A comment, which may hold `/eval` commands. Whoever may not write gets no work out of it."""

import traceback
from urllib.parse import quote

from evalbot.bot import comment
from evalbot.bot.commands.answer import CommentAnswer
from evalbot.bot.commands.parsing import command_lines, parse
from evalbot.bot.job import Job
from evalbot.bot.publishing import skip
from evalbot.errors import EvalbotError, UsageError
from evalbot.forges.actions.payloads import Issue, IssueCommentEvent
from evalbot.report.markdown import marker


def handle(job: Job) -> int:
    event = job.event(IssueCommentEvent)
    issue, author = event.issue, event.comment.user
    is_on_pull = issue.pull_request is not None
    if event.action != "created" or author is None or author.type == "Bot":
        return skip(job, "Only a person's new comment can hold a command.")
    if not (lines := command_lines(event.comment.body or "")):
        return skip(job, "The comment holds no command.")
    elsewhere = "Commands work on pull requests and on evalbot's own tracking issue."
    if not (is_on_pull or _may_be_ours(job, issue)):
        return skip(job, elsewhere)
    if not _may_write(job, author.login):
        return skip(job, f"Commands need write permission, which {author.login} does not have.")

    permission = comment.PERMISSION if is_on_pull else "issues: write"
    _react(job, event.comment.id, permission)
    if not (is_on_pull or (issue.user and issue.user.login == job.api.whoami())):
        return skip(job, elsewhere)
    answer = CommentAnswer(job, issue.number, event.comment.id, permission)
    if answer.is_given():
        return skip(job, "This comment has its answer already. Comment again to repeat it.")
    try:
        _act(job, event, lines, answer)
    except EvalbotError as error:
        job.runner.annotate("error", str(error))
        answer.say(str(error))
        answer.exit_code = 2 if isinstance(error, UsageError) else 3
    except Exception:
        job.runner.log(traceback.format_exc())
        answer.say("This is a bug in evalbot, not a result; please report it with the job's log.")
        answer.exit_code = 3
    answer.send(lines)
    return answer.exit_code


def _act(job: Job, event: IssueCommentEvent, lines: list[str], answer: CommentAnswer) -> None:
    # Here, so that the other events start without what only commands need.
    from evalbot.bot.commands.acting import act, help_table
    from evalbot.bot.commands.on_issue import OnIssue
    from evalbot.bot.commands.on_pull import OnPull

    commands = parse(lines)
    if commands[0].name == "help":
        answer.say(help_table())
        return
    with job.open_repository() as repository:
        if event.issue.pull_request is None:
            act(OnIssue(job, repository, answer, event), commands)
            return
        target = OnPull(job, repository, answer, event.comment.id, event.issue.number)
        for command in commands:
            target.admit(command)
        act(target, commands)


def _may_be_ours(job: Job, issue: Issue) -> bool:
    """Anyone can copy the marker. Which App evalbot is shows only once it has reacted."""
    mark = marker(f"nightly:{job.name}" if job.name else "nightly")
    if not (issue.user and mark in (issue.body or "")):
        return False
    return issue.user.type == "Bot" or issue.user.login == job.api.whoami()


def _may_write(job: Job, login: str) -> bool:
    """The payload's `author_association` names a relationship, not a right."""
    path = f"collaborators/{quote(login, safe='')}/permission"
    level = job.api.send_with_retry("contents: read", "GET", path)["permission"]
    return level in ("admin", "write")


def _react(job: Job, comment_id: int, permission: str) -> None:
    """Not a courtesy alone: without it, an App could not tell its own comments from others'."""
    path = f"issues/comments/{comment_id}/reactions"
    reaction = job.api.send_with_retry(permission, "POST", path, {"content": "eyes"})
    job.api.login = reaction["user"]["login"]
