"""A pull request for a branch that evalbot has made."""

from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from evalbot.bot.job import Job
from evalbot.forges.github.refusals import Refused
from evalbot.report.markdown_text import Markdown

if TYPE_CHECKING:
    from github.Repository import Repository

SETTING = "Allow GitHub Actions to create and approve pull requests"


class ProposedPull(NamedTuple):
    # None where Actions may not open one; `url` is then the page on which a person can.
    number: int | None
    url: str

    @property
    def sentence(self) -> Markdown:
        if self.number:
            return Markdown(f"The pull request is #{self.number}.")
        return Markdown(
            f"The branch is pushed: [open its pull request]({self.url}). For evalbot to do that, "
            f"turn on “{SETTING}” under Settings, Actions, General."
        )


def propose(job: Job, branch: str, base: str, title: str, body: str) -> ProposedPull:
    """Opens the branch's pull request, unless it has an open one."""

    def find_or_open(repository: "Repository") -> ProposedPull:
        existing = repository.get_pulls(state="open", head=f"{job.owner}:{branch}", base=base)
        pull = next(iter(existing), None)
        pull = pull or repository.create_pull(base, branch, title=title, body=body)
        return ProposedPull(pull.number, pull.html_url)

    try:
        return job.api.with_retry("pull-requests: write", find_or_open)
    except Refused as refused:
        if "not permitted to create or approve" not in refused.said:
            raise
        return ProposedPull(None, job.url_of(f"compare/{quote(base)}...{quote(branch)}?expand=1"))
