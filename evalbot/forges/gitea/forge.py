"""Gitea's API only reads git data, so commits are made in the checkout and pushed."""

from collections.abc import Iterator, Mapping
from urllib.parse import quote

from evalbot.bot import forge
from evalbot.bot.forge import (
    Issue,
    PullRequest,
    Refused,
    Rejected,
    Source,
    Status,
    Suggestion,
)
from evalbot.forges.rest import CONTENTS, PULLS, RestForge
from evalbot.repo.committing import FileChange, commit_locally
from evalbot.repo.repository import GitError, Repository
from evalbot.report.text import one_line
from evalbot.values import dig
from evalbot.wording import shorten


class Gitea(RestForge):
    makes_merge_commits = False
    held_back = "Gitea starts no workflow for a job's commit. For your other checks, push again."
    to_open_pulls = "add an account's token as the secret `EVALBOT_TOKEN`"

    def is_the_jobs_own(self) -> bool:
        return self._user.is_bot

    def may_write(self, login: str, *, by_event: bool) -> bool:
        """Only an admin may ask for a permission, but a comment's event has its author's.

        That was true when they commented. The assignees are those of today, with some readers.
        """
        assignees = self._api.pages("contents: read", "assignees")
        return by_event and any(user["login"] == login for user in assignees)

    def pulls_from(self, branch: str, *, closed_too: bool = False) -> list[PullRequest]:
        found = []
        # The list has no filter by head. Once a branch is deleted, only `label` still names it.
        for facts in self._api.pages(PULLS, "pulls", state="all" if closed_too else "open"):
            source = dig(facts, "head", "repo", "full_name"), dig(facts, "head", "label")
            if source == (self._api.repository, branch):
                found.append(pull := PullRequest.model_validate(facts))
                if pull.merged_at:
                    # The head of a merged one may follow its branch.
                    ref = f"pull/{pull.number}/head"
                    pull.head.sha = self._refs(ref).get(ref, pull.head.sha)
        return sorted(found, key=lambda pull: -pull.number)

    def pulls_at(self, sha: str, source: Source | None = None) -> list[PullRequest]:
        listed = self._api.pages(PULLS, "pulls", state="open")
        return [PullRequest.model_validate(p) for p in listed if dig(p, "head", "sha") == sha]

    def open_pull(self, branch: str, base: str, title: str, body: str) -> PullRequest | None:
        try:
            return super().open_pull(branch, base, title, body)
        except Refused as refused:
            # For this one request, Gitea 1.25 takes a job's user for a stranger.
            if refused.status not in (403, 404) or not self.is_the_jobs_own():
                raise
            return None

    def suggest(self, pull: PullRequest, mark: str, text: str, edits: list[Suggestion]) -> None:
        """Gitea cannot commit a suggestion, and the comment shows the fix already."""

    def set_status(self, sha: str, status: Status) -> None:
        if status.seal:
            page = status.link or self.url_of(f"commit/{sha}")
            status = status._replace(link=f"{page}#{status.seal}")
        super().set_status(sha, status)

    def has_seal(self, sha: str, seal: str) -> bool:
        """A fork's job has the same user as any, so it may edit their comments. Not a status."""
        statuses = self._api.pages("statuses: write", f"commits/{sha}/statuses")
        return any(status["target_url"].endswith(f"#{seal}") for status in statuses)

    def issues(self, *, closed_too: bool = False) -> Iterator[Issue]:
        return self._issues(closed_too, type="issues")

    def tip(self, branch: str) -> str | None:
        return self._refs(f"heads/{branch}").get(f"heads/{branch}")

    def branches(self, prefix: str) -> set[str]:
        names = (ref.removeprefix("heads/") for ref in self._refs(f"heads/{prefix}"))
        return {name for name in names if name.startswith(prefix)}

    def require_push(self, repository: Repository, sha: str) -> None:
        _push(repository, sha, f"evalbot-{sha}", "--dry-run")

    def commit(
        self,
        repository: Repository,
        parent: str | None,
        changes: Mapping[str, FileChange],
        message: str,
    ) -> str:
        return commit_locally(repository, parent, changes, message)

    def move(self, repository: Repository, branch: str, sha: str, *, is_new: bool) -> None:
        # A push would fast-forward a branch that is there.
        if is_new and self.tip(branch):
            raise Rejected(f"The branch `{branch}` exists")
        _push(repository, repository.resolve(sha), branch)

    def delete_branch(self, repository: Repository, branch: str) -> None:
        # The API answers 500 to a job's token.
        _push(repository, "", branch)

    def _refs(self, start: str) -> dict[str, str]:
        """The commits of the refs that start so, by their names below `refs/`."""
        try:
            refs = self._api.send(CONTENTS, "GET", f"git/refs/{quote(start)}")
        except Refused as refused:
            if refused.status != 404:
                raise
            return {}
        return {ref["ref"].removeprefix("refs/"): ref["object"]["sha"] for ref in refs}


def _push(repository: Repository, sha: str, branch: str, *options: str) -> None:
    """Without a `sha`, it deletes the branch."""
    # The checkout's hooks are not run, and its settings add nothing to what is pushed.
    only = "--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"
    try:
        repository.plumb("push", *only, *options, "origin", f"{sha}:refs/heads/{branch}")
    except GitError as error:
        said = f"`git push` failed ({shorten(one_line(str(error).partition('hint:')[0]), 400)})"
        if "rejected]" in str(error):
            raise Rejected(said) from None
        remedy = "Check that the token may push to this repository, and re-run the job."
        raise Refused(said, remedy, wait=forge.PAUSE_SECONDS) from None
