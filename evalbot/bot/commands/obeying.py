"""The `/eval` commands of a comment. Whoever may not write gets no work out of it."""

import traceback
from typing import NamedTuple

from evalbot.bot.commands.answer import CommentAnswer
from evalbot.bot.commands.parsing import command_lines, parse
from evalbot.bot.forge import Issue
from evalbot.bot.job import Job
from evalbot.bot.publishing import skip
from evalbot.errors import EvalbotError, UsageError
from evalbot.report.markdown import marker


class NewComment(NamedTuple):
    id: int
    body: str
    author: str
    issue: Issue
    default_branch: str
    # By the event, on a forge whose events say so.
    is_by_a_writer: bool


def obey(job: Job, new: NewComment) -> int:
    issue, is_on_pull = new.issue, new.issue.thread.is_pull
    if not (lines := command_lines(new.body)):
        return skip(job, "The comment holds no command.")
    elsewhere = "Commands work on pull requests and on evalbot's own tracking issue."
    if not (is_on_pull or _may_be_ours(job, issue)):
        return skip(job, elsewhere)
    if not job.with_retry(job.forge.may_write, new.author, by_event=new.is_by_a_writer):
        return skip(job, f"Commands need write permission, which {new.author} does not have.")

    # Not a courtesy alone: without it, an App could not tell its own comments from others'.
    job.with_retry(job.forge.react, issue.thread, new.id)
    if not (is_on_pull or (issue.user and issue.user.login == job.forge.whoami())):
        return skip(job, elsewhere)
    answer = CommentAnswer(job, issue.thread, new.id)
    if answer.is_given():
        return skip(job, "This comment has its answer already. Comment again to repeat it.")
    try:
        _act(job, new, lines, answer)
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


def _act(job: Job, new: NewComment, lines: list[str], answer: CommentAnswer) -> None:
    # Here, so that the other events start without what only commands need.
    from evalbot.bot.commands.acting import act, help_table
    from evalbot.bot.commands.on_issue import OnIssue
    from evalbot.bot.commands.on_pull import OnPull

    commands = parse(lines)
    if commands[0].name == "help":
        answer.say(help_table())
        return
    with job.open_repository() as repository:
        if not new.issue.thread.is_pull:
            act(
                OnIssue(job, repository, answer, new.id, new.issue.number, new.default_branch),
                commands,
            )
            return
        target = OnPull(job, repository, answer, new.id, new.issue.number)
        for command in commands:
            target.admit(command)
        act(target, commands)


def _may_be_ours(job: Job, issue: Issue) -> bool:
    """Anyone can copy the marker. Which App evalbot is shows only once it has reacted."""
    mark = marker(f"nightly:{job.name}" if job.name else "nightly")
    if not (issue.user and mark in (issue.body or "")):
        return False
    return issue.user.is_bot or issue.user.login == job.forge.whoami()
