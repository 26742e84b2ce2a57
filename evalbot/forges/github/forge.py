"""GitHub. Commits are made through its git data API, so that it signs them."""

import base64
import contextlib
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from evalbot.bot.forge import Issue, PullRequest, Refused, Rejected, Source, Suggestion
from evalbot.forges.rest import CONTENTS, PULLS, RestForge
from evalbot.repo.committing import FileChange
from evalbot.repo.repository import Repository
from evalbot.report.markdown_text import block
from evalbot.values import Json, JsonObject

ACTIONS_LOGIN = "github-actions[bot]"

_WORKFLOWS_DIFFER = (
    "Where a branch's workflow files may differ from the default branch's, GitHub wants "
    "`workflows: write`, which a job's own token cannot have. Bring the branch up to date and try "
    "again, or pass an App's token."
)


class GitHub(RestForge):
    makes_merge_commits = True
    held_back = (
        "GitHub holds back your other checks for a commit that a job makes. To start them, "
        "select “Approve workflows to run”, or push again."
    )
    to_open_pulls = (
        "turn on “Allow GitHub Actions to create and approve pull requests” under Settings, "
        "Actions, General"
    )

    # Whose token it is. An App may not ask, so it is noted from whatever evalbot writes.
    _login: str | None = None

    def whoami(self) -> str:
        if self._login is None:
            try:
                self._login = self._user.login
            except Refused as refused:
                if not refused.is_forbidden:
                    raise
                self._login = ACTIONS_LOGIN
        return self._login

    def is_the_jobs_own(self) -> bool:
        return self.whoami() == ACTIONS_LOGIN

    def may_write(self, login: str, *, by_event: bool) -> bool:
        """The event's `author_association` names a relationship, not a right."""
        path = f"collaborators/{quote(login, safe='')}/permission"
        return self._api.send("contents: read", "GET", path)["permission"] in ("admin", "write")

    def pulls_from(self, branch: str, *, closed_too: bool = False) -> list[PullRequest]:
        return self._pulls(Source(self._api.repository, branch), "all" if closed_too else "open")

    def pulls_at(self, sha: str, source: Source | None = None) -> list[PullRequest]:
        # A commit's own list leaves out forks.
        if source:
            found = self._pulls(source, "open")
        else:
            listed = self._api.pages(PULLS, f"commits/{sha}/pulls")
            found = [PullRequest.model_validate(pull) for pull in listed]
        return [pull for pull in found if (pull.head.sha, pull.state) == (sha, "open")]

    def open_pull(self, branch: str, base: str, title: str, body: str) -> PullRequest | None:
        try:
            return super().open_pull(branch, base, title, body)
        except Refused as refused:
            if "not permitted to create or approve" not in refused.said:
                raise
            return None

    def suggest(self, pull: PullRequest, mark: str, text: str, edits: list[Suggestion]) -> None:
        path = f"pulls/{pull.number}/reviews"
        if not any((r["body"] or "").startswith(mark) for r in self._api.pages(PULLS, path)):
            review = {"commit_id": pull.head.sha, "event": "COMMENT", "body": f"{mark}\n{text}"}
            self._api.send(PULLS, "POST", path, review | {"comments": list(map(_remark, edits))})

    def has_seal(self, sha: str, seal: str) -> bool:
        return True

    def issues(self, *, closed_too: bool = False) -> Iterator[Issue]:
        with _needing_issues():
            yield from self._issues(closed_too, sort="updated")

    def open_issue(self, title: str, body: str) -> Issue:
        with _needing_issues():
            return super().open_issue(title, body)

    def tip(self, branch: str) -> str | None:
        try:
            return str(self._git("GET", f"ref/heads/{quote(branch)}")["object"]["sha"])
        except Refused as refused:
            if refused.status != 404:
                raise
            return None

    def branches(self, prefix: str) -> set[str]:
        # This list has no pages.
        refs = self._git("GET", f"matching-refs/heads/{quote(prefix.rstrip('/'))}")
        names = (ref["ref"].removeprefix("refs/heads/") for ref in refs)
        return {name for name in names if name.startswith(prefix)}

    def require_push(self, repository: Repository, sha: str) -> None:
        self._git("POST", "blobs", {"content": "evalbot"})

    def commit(
        self,
        repository: Repository,
        parent: str | None,
        changes: Mapping[str, FileChange],
        message: str,
    ) -> str:
        tree: JsonObject = {"tree": [self._entry(path, change) for path, change in changes.items()]}
        if parent:
            tree["base_tree"] = self._git("GET", f"commits/{parent}")["tree"]["sha"]
        made = {"tree": self._git("POST", "trees", tree)["sha"], "message": message}
        made["parents"] = [parent] if parent else []
        return str(self._git("POST", "commits", made)["sha"])

    def move(self, repository: Repository, branch: str, sha: str, *, is_new: bool) -> None:
        try:
            if is_new:
                self._git("POST", "refs", {"ref": f"refs/heads/{branch}", "sha": sha})
            else:
                self._git("PATCH", f"refs/heads/{quote(branch)}", {"sha": sha, "force": False})
        except Refused as refused:
            # The token has just made the commit, so it does not lack `contents: write`.
            if refused.is_forbidden:
                raise Refused(refused.said, _WORKFLOWS_DIFFER, status=403) from None
            if refused.status in (409, 422):
                raise Rejected(refused.said) from None
            raise

    def delete_branch(self, repository: Repository, branch: str) -> None:
        self._git("DELETE", f"refs/heads/{quote(branch)}")

    def _pulls(self, source: Source, state: str) -> list[PullRequest]:
        head = f"{source.repository.partition('/')[0]}:{source.branch}"
        listed = self._api.pages(PULLS, "pulls", head=head, state=state)
        return [PullRequest.model_validate(pull) for pull in listed]

    def _wrote_as(self, login: str | None) -> None:
        self._login = login or self._login

    def _entry(self, path: str, change: FileChange) -> JsonObject:
        entry: JsonObject = {"path": path, "mode": change.mode, "type": "blob"}
        if change.data is None:
            return entry | {"sha": None}
        # Text goes inside the tree's request.
        with contextlib.suppress(UnicodeDecodeError):
            return entry | {"content": change.data.decode()}
        blob = {"content": base64.b64encode(change.data).decode(), "encoding": "base64"}
        return entry | {"sha": self._git("POST", "blobs", blob)["sha"]}

    def _git(self, verb: str, path: str, body: Json = None) -> Json:
        return self._api.send(CONTENTS, verb, f"git/{path}", body)


def _remark(edit: Suggestion) -> JsonObject:
    body = block(edit.text.removesuffix("\n"), "suggestion") if edit.text else "```suggestion\n```"
    remark: JsonObject = {"path": edit.path, "line": edit.last, "side": "RIGHT", "body": body}
    if edit.first < edit.last:
        remark |= {"start_line": edit.first, "start_side": "RIGHT"}
    return remark


@contextlib.contextmanager
def _needing_issues() -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        if refused.status != 410:
            raise
        raise Refused(refused.said, "Turn on Issues under Settings, General, Features.") from None
