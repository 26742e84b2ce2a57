"""One workflow's branch of drafts, as the forge has it now.

Each of evalbot's commits on it ends with a ledger of its drafts. So the branch alone is enough
to open or describe its pull request, however the job that pushed it ended.
"""

import base64
import re
from dataclasses import dataclass

from pydantic import Field

from evalbot.bot.committing import BranchMoved, move, tip
from evalbot.bot.forge import PullRequest
from evalbot.bot.job import Job
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.report.nightly import Offer
from evalbot.results import Result
from evalbot.values import digest

PREFIX = "evalbot/drafts/"

_TRAILER = re.compile(r"^Evalbot-Drafts: ([A-Za-z0-9+/=]+)$", re.M)


class OfferLedger(Result):
    # The branch's latest closed pull request when this was written. Closing another ends it.
    after: int = 0
    offers: list[Offer] = Field(default_factory=list)

    @property
    def trailer(self) -> str:
        """Encoded, since a forge acts on mentions and on "fixes #1" in a commit's message."""
        return f"Evalbot-Drafts: {base64.b64encode(self.model_dump_json().encode()).decode()}"


@dataclass(frozen=True)
class ReviewBranch:
    name: str
    # None if there is no such branch.
    version: Version | None
    ledger: OfferLedger
    has_others_commits: bool
    open_pull: PullRequest | None
    last_closed: PullRequest | None

    @property
    def sha(self) -> str | None:
        return self.version.sha if self.version else None

    @property
    def closed_number(self) -> int:
        return self.last_closed.number if self.last_closed else 0

    @property
    def is_live(self) -> bool:
        """False for what a merged or closed pull request left behind."""
        return bool(self.sha and (self.open_pull or self.ledger.after == self.closed_number))

    @property
    def offers(self) -> list[Offer]:
        return self.ledger.offers if self.is_live else []

    def holds(self, offer: Offer) -> bool:
        return self.version is not None and offer.file in self.version.modes()

    def is_untouched(self, offer: Offer) -> bool:
        ids = self.version.blob_ids([offer.file]) if self.version and self.holds(offer) else {}
        return ids.get(offer.file) == offer.blob

    def is_taken_over(self, step: str) -> bool:
        """Whether someone has edited or deleted a draft of this step."""
        return not all(self.is_untouched(offer) for offer in self.offers if offer.step == step)


def branch_of(job: Job, workflow: str) -> str:
    name = f"{job.name}--{workflow}" if job.name else workflow
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", name)[:80]
    return PREFIX + (plain if plain == name else f"{plain}-{digest(name)[:6]}")


def survey(job: Job, repository: Repository, name: str, base: str) -> ReviewBranch:
    pulls = job.with_retry(job.forge.pulls_from, name, closed_too=True)
    messages = []
    if sha := tip(job, name):
        commits = f"{repository.merge_base(base, sha)}..{sha}"
        log = repository.plumb("log", "-z", "--topo-order", "--format=%B", commits)
        messages = log.decode(errors="replace").split("\0")[:-1]
    ledgers = list(filter(None, map(_ledger_in, messages)))
    return ReviewBranch(
        name,
        version=repository.commit(sha) if sha else None,
        ledger=ledgers[0] if ledgers else OfferLedger(),
        has_others_commits=len(ledgers) < len(messages),
        open_pull=next((pull for pull in pulls if pull.state == "open"), None),
        last_closed=next((pull for pull in pulls if pull.state != "open"), None),
    )


def clear_away(job: Job, repository: Repository, branch: ReviewBranch) -> None:
    """Frees the name of a branch that is not live. Unmerged commits of people get another."""
    sha, closed = str(branch.sha), branch.last_closed
    was_merged = closed is not None and closed.merged_at and closed.head.sha == sha
    if branch.has_others_commits and not was_merged:
        move(job, repository, kept := f"evalbot/kept/{sha[:12]}", None, sha)
        job.runner.annotate("notice", f"What was on `{branch.name}` is now on `{kept}`.")

    def delete() -> None:
        if (now := job.forge.tip(branch.name)) == sha:
            job.forge.delete_branch(repository, branch.name)
        elif now:
            raise BranchMoved(branch.name)

    job.with_retry(delete)


def _ledger_in(message: str) -> OfferLedger | None:
    try:
        found = _TRAILER.search(message)
        return OfferLedger.model_validate_json(base64.b64decode(found[1])) if found else None
    except ValueError:
        return None
