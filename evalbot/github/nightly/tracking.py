"""The one tracking issue: rewritten each night, and open for as long as anything is."""

import itertools
from collections.abc import Iterator
from urllib.parse import urlencode

from evalbot.github.api import ACTIONS_LOGIN
from evalbot.github.job import Job
from evalbot.github.payloads import Issue
from evalbot.github.refusals import Refused
from evalbot.report.nightly import Standing, issue_marker, tracking_issue

_PERMISSION = "issues: write"
_PAGE = 100


def keep_issue(job: Job, standing: Standing) -> int | None:
    """Its number. None if it stays closed, or has never been needed."""
    name = f" ({job.name})" if job.name else ""
    body = tracking_issue(standing, name=job.name, link=job.run_url)
    text = {
        "title": f"evalbot nightly{name}: {standing.summary}"[:256],
        "body": job.runner.redactor.text(body),
    }
    is_open = bool(standing.findings)

    def write(_: object) -> int | None:
        issue = next(_ours(job, state="all" if is_open else "open"), None)
        if issue is None and not is_open:
            return None
        number = issue.number if issue else _create(job, text)
        if issue:
            _edit(job, number, text | {"state": "open" if is_open else "closed"})
        return number

    try:
        return job.api.with_retry(_PERMISSION, write)
    except Refused as refused:
        if refused.status != 410:
            raise
        raise Refused(refused.said, "Turn on Issues under Settings, General, Features.") from None


def _create(job: Job, text: dict[str, str]) -> int:
    """Of two jobs that each create one at once, the later gives its own up."""
    made = job.api.send(_PERMISSION, "POST", "issues", text)
    number, job.api.login = int(made["number"]), made["user"]["login"]
    first = min([number, *(i.number for i in _ours(job, state="open", creator=job.api.whoami()))])
    if first != number:
        duplicate = {"body": f"Duplicate of #{first}", "state_reason": "not_planned"}
        _edit(job, number, duplicate | {"state": "closed"})
    return first


def _edit(job: Job, number: int, fields: dict[str, str]) -> None:
    job.api.send(_PERMISSION, "PATCH", f"issues/{number}", fields)


def _ours(job: Job, **query: str) -> Iterator[Issue]:
    """Anyone can copy the marker. An App cannot ask who it is, so then any bot's issue counts."""
    login, mark = job.api.whoami(), issue_marker(job.name)
    for page in itertools.count(1):
        path = "issues?" + urlencode(query | {"sort": "updated", "per_page": _PAGE, "page": page})
        issues = [Issue.model_validate(one) for one in job.api.send(_PERMISSION, "GET", path)]
        for issue in issues:
            if issue.user and issue.pull_request is None and (issue.body or "").startswith(mark):
                is_bots = login == ACTIONS_LOGIN and issue.user.type == "Bot"
                if is_bots or issue.user.login == login:
                    yield issue
        if len(issues) < _PAGE:
            return
