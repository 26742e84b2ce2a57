"""A pull request for a branch that evalbot has made."""

from typing import NamedTuple
from urllib.parse import quote

from evalbot.bot.forge import PullRequest
from evalbot.bot.job import Job
from evalbot.report.markdown_text import Markdown


class ProposedPull(NamedTuple):
    # None where the job may not open one; `url` is then the page on which a person can.
    number: int | None
    url: str
    remedy: str = ""

    @property
    def sentence(self) -> Markdown:
        if self.number:
            return Markdown(f"The pull request is #{self.number}.")
        return Markdown(
            f"The branch is pushed: [open its pull request]({self.url}). For evalbot to do that, "
            f"{self.remedy}."
        )


def propose(job: Job, branch: str, base: str, title: str, body: str) -> ProposedPull:
    """Opens the branch's pull request, unless it has an open one."""

    def find_or_open() -> PullRequest | None:
        existing = (pull for pull in job.forge.pulls_from(branch) if pull.base.ref == base)
        return next(existing, None) or job.forge.open_pull(branch, base, title, body)

    if pull := job.with_retry(find_or_open):
        return ProposedPull(pull.number, pull.html_url)
    page = job.forge.url_of(f"compare/{quote(base)}...{quote(branch)}?expand=1")
    return ProposedPull(None, page, job.forge.to_open_pulls)
