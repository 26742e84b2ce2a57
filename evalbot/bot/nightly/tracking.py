"""The one tracking issue: rewritten each night, and open for as long as anything is."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalbot.bot.job import Job
from evalbot.forges.github.api import ACTIONS_LOGIN
from evalbot.forges.github.refusals import Refused
from evalbot.privacy.masker import masked_answer, without_keys
from evalbot.report.nightly import Standing, issue_marker, tracking_issue

if TYPE_CHECKING:
    from github.Repository import Repository

_PERMISSION = "issues: write"


def keep_issue(job: Job, standing: Standing) -> int | None:
    """Updates the issue and returns its number; None if it stays closed, or was never needed."""
    name = f" ({job.name})" if job.name else ""
    body = tracking_issue(masked_answer(standing), name=job.name, link=job.run_url)
    text = {
        "title": f"evalbot nightly{name}: {standing.summary}"[:256],
        "body": without_keys(body),
    }
    is_open = bool(standing.findings)

    def write(remote: "Repository") -> int | None:
        if number := next(_ours(job, remote, "all" if is_open else "open"), None):
            _edit(job, number, text | {"state": "open" if is_open else "closed"})
            return number
        return _create(job, remote, text) if is_open else None

    try:
        return job.api.with_retry(_PERMISSION, write)
    except Refused as refused:
        if refused.status != 410:
            raise
        raise Refused(refused.said, "Turn on Issues under Settings, General, Features.") from None


def _create(job: Job, remote: "Repository", text: dict[str, str]) -> int:
    """Of two jobs that each create one at once, the later gives its own up."""
    made = job.api.send(_PERMISSION, "POST", "issues", text)
    number, job.api.login = int(made["number"]), made["user"]["login"]
    first = min([number, *_ours(job, remote, "open")])
    if first != number:
        duplicate = {"body": f"Duplicate of #{first}", "state_reason": "not_planned"}
        _edit(job, number, duplicate | {"state": "closed"})
    return first


def _edit(job: Job, number: int, fields: dict[str, str]) -> None:
    job.api.send(_PERMISSION, "PATCH", f"issues/{number}", fields)


def _ours(job: Job, remote: "Repository", state: str) -> Iterator[int]:
    """Anyone can copy the marker. An App cannot ask who it is, so then any bot's issue counts."""
    login, mark = job.api.whoami(), issue_marker(job.name)
    # By GitHub's own links, since it refuses a page's number beyond 10,000 issues.
    for issue in remote.get_issues(state=state, sort="updated"):
        if issue.user and (issue.body or "").startswith(mark):
            is_bots = login == ACTIONS_LOGIN and issue.user.type == "Bot"
            if (is_bots or issue.user.login == login) and issue.pull_request is None:
                yield issue.number
