"""Comments that evalbot keeps up to date, each found again by its first line."""

from collections.abc import Callable, Collection

from evalbot.bot.forge import Comment, Refused, Thread
from evalbot.bot.job import Job
from evalbot.bot.shown import Shown, shown_in
from evalbot.privacy.masker import without_keys
from evalbot.report.markdown import marker


def keep_comment(
    job: Job, number: int, heads: Collection[str], body: str, *, only_edit: bool = False
) -> bool:
    """The one comment on a pull request, unless that has moved on from the commits `heads`."""

    def is_wanted(exists: bool) -> bool:
        if only_edit and not exists:
            return False
        if job.forge.pull(number).head.sha in heads:
            return True
        job.runner.annotate("notice", "The comment is left to the run for the newer commit.")
        return False

    try:
        return write(job, Thread(number), marker(job.name), body, is_wanted=is_wanted)
    except Refused as refused:
        job.warn_of(refused, "The comment could not be written")
        return False


def read(job: Job, thread: Thread, mark: str) -> str:
    """evalbot's own comment that starts with `mark`; empty if there is none."""
    own = job.with_retry(lambda: _own(job, _marked(job, thread, mark)))
    return str(own[0].body) if own else ""


def shown_for(job: Job, number: int, head: str | None = None) -> list[Shown]:
    """What the pull request's comments say of the commit `head`, or of any.

    Any bot's counts, since an App cannot know who it is before it has written something.
    """

    def find() -> list[Shown]:
        marked = _marked(job, Thread(number), marker(job.name))
        trusted = [c for c in marked if c.user and c.user.is_bot] + _own(job, marked)
        reports = filter(None, (shown_in(str(comment.body)) for comment in trusted))
        return [shown for shown in reports if head in (None, shown.head)]

    return job.with_retry(find)


def write(
    job: Job,
    thread: Thread,
    mark: str,
    body: str,
    *,
    is_wanted: Callable[[bool], bool] = lambda exists: True,
) -> bool:
    """Creates or edits the comment that starts with `mark`."""
    body = without_keys(body)

    def create_or_edit() -> bool:
        marked = _marked(job, thread, mark)
        own = _own(job, marked)
        # Asked last, to leave a newer run the least time to write in between.
        if not is_wanted(bool(own)):
            return False
        if own:
            kept, *extras = own
            if kept.body != body:
                job.forge.edit_comment(thread, kept.id, body)
        else:
            # An App that may not set a status learns only here who it is.
            author = job.forge.add_comment(thread, body).user
            extras = [c for c in marked if c.user and author and c.user.login == author.login]
        # Two runs at once can each post a first comment. One goes at a time, to bound the requests.
        if extras:
            job.forge.delete_comment(thread, extras[0].id)
        return True

    return job.with_retry(create_or_edit)


def _marked(job: Job, thread: Thread, mark: str) -> list[Comment]:
    # At the very start, so that a reply which quotes the comment is not taken for it.
    return [c for c in job.forge.comments(thread) if (c.body or "").startswith(mark)]


def _own(job: Job, comments: list[Comment]) -> list[Comment]:
    return [c for c in comments if c.user and c.user.login == job.forge.whoami()]
