"""The one tracking issue: rewritten each night, and open for as long as anything is."""

from collections.abc import Iterator

from evalbot.bot.job import Job
from evalbot.privacy.masker import masked_answer, without_keys
from evalbot.report.nightly import Standing, issue_marker, tracking_issue


def keep_issue(job: Job, standing: Standing) -> int | None:
    """Updates the issue and returns its number; None if it stays closed, or was never needed."""
    name = f" ({job.name})" if job.name else ""
    body = tracking_issue(masked_answer(standing), name=job.name, link=job.runner.run_url)
    text = {
        "title": f"evalbot nightly{name}: {standing.summary}"[:256],
        "body": without_keys(body),
    }
    is_open = bool(standing.findings)

    def write() -> int | None:
        if number := next(_ours(job, closed_too=is_open), None):
            job.forge.edit_issue(number, text | {"state": "open" if is_open else "closed"})
            return number
        return _create(job, text) if is_open else None

    return job.with_retry(write)


def _create(job: Job, text: dict[str, str]) -> int:
    """Of two jobs that each create one at once, the later gives its own up."""
    number = job.forge.open_issue(text["title"], text["body"]).number
    first = min([number, *_ours(job, closed_too=False)])
    if first != number:
        duplicate = {"body": f"Duplicate of #{first}", "state_reason": "not_planned"}
        job.forge.edit_issue(number, duplicate | {"state": "closed"})
    return first


def _ours(job: Job, *, closed_too: bool) -> Iterator[int]:
    """Anyone can copy the marker. An App cannot ask who it is, so then any bot's issue counts."""
    login, may_be_an_app = job.forge.whoami(), job.forge.is_the_jobs_own()
    for issue in job.forge.issues(closed_too=closed_too):
        author, is_marked = issue.user, (issue.body or "").startswith(issue_marker(job.name))
        if is_marked and author and (author.login == login or (may_be_an_app and author.is_bot)):
            yield issue.number
