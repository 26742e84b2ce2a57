"""The requests that GitHub and Gitea answer alike."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from urllib.parse import urlencode

from evalbot.bot.forge import Comment, Issue, PullRequest, Status, Thread, User
from evalbot.forges.api import Api
from evalbot.forges.refusals import unreachable
from evalbot.values import dig
from evalbot.wording import shorten

CONTENTS, ISSUES, PULLS = "contents: write", "issues: write", "pull-requests: write"


class RestForge:
    def __init__(self, api: Api, server_url: str) -> None:
        self._api, self._server_url = api, server_url

    def url_of(self, page: str) -> str:
        return f"{self._server_url}/{self._api.repository}/{page}"

    def default_branch(self) -> str:
        return str(self._api.send(CONTENTS, "GET", "")["default_branch"])

    def whoami(self) -> str:
        return self._user.login

    def pull(self, number: int) -> PullRequest:
        return PullRequest.model_validate(self._api.send(PULLS, "GET", f"pulls/{number}"))

    def open_pull(self, branch: str, base: str, title: str, body: str) -> PullRequest | None:
        wanted = {"head": branch, "base": base, "title": title, "body": body}
        return PullRequest.model_validate(self._api.send(PULLS, "POST", "pulls", wanted))

    def edit_pull(self, number: int, body: str) -> None:
        self._api.send(PULLS, "PATCH", f"pulls/{number}", {"body": body})

    def set_status(self, sha: str, status: Status) -> None:
        # A description is plain text, and GitHub refuses four-byte characters in it.
        text = shorten(re.sub("[`\U00010000-\U0010ffff]", "", status.description), 140)
        wanted = {"state": status.state, "description": text, "context": status.context}
        wanted |= {"target_url": status.link} if status.link else {}
        made = self._api.send("statuses: write", "POST", f"statuses/{sha}", wanted)
        self._wrote_as(dig(made, "creator", "login"))

    def comments(self, thread: Thread) -> list[Comment]:
        listed = self._api.pages(_permission(thread), f"issues/{thread.number}/comments")
        return [Comment.model_validate(comment) for comment in listed]

    def add_comment(self, thread: Thread, body: str) -> Comment:
        path = f"issues/{thread.number}/comments"
        made = self._api.send(_permission(thread), "POST", path, {"body": body})
        return Comment.model_validate(made)

    def edit_comment(self, thread: Thread, comment: int, body: str) -> None:
        self._api.send(_permission(thread), "PATCH", f"issues/comments/{comment}", {"body": body})

    def delete_comment(self, thread: Thread, comment: int) -> None:
        self._api.send(_permission(thread), "DELETE", f"issues/comments/{comment}")

    def react(self, thread: Thread, comment: int) -> None:
        path = f"issues/comments/{comment}/reactions"
        made = self._api.send(_permission(thread), "POST", path, {"content": "eyes"})
        self._wrote_as(dig(made, "user", "login"))

    def open_issue(self, title: str, body: str) -> Issue:
        made = self._api.send(ISSUES, "POST", "issues", {"title": title, "body": body})
        self._wrote_as(dig(made, "user", "login"))
        return Issue.model_validate(made)

    def edit_issue(self, number: int, fields: Mapping[str, str]) -> None:
        self._api.send(ISSUES, "PATCH", f"issues/{number}", dict(fields))

    def artifact(self, run: int, name: str, largest: int) -> bytes | None:
        from urllib.request import urlopen

        permission, query = "actions: read", urlencode({"name": name})
        listed = self._api.send(permission, "GET", f"actions/runs/{run}/artifacts?{query}")
        ids = [a["id"] for a in listed["artifacts"] if a["name"] == name and not a["expired"]]
        if not ids:
            return None
        headers, _ = self._api.exchange(permission, "GET", f"actions/artifacts/{max(ids)}/zip")
        try:
            # The link is signed, and leads to a host that must not see the token.
            with urlopen(headers["location"], timeout=60) as response:
                return bytes(response.read(largest + 1))
        except (OSError, ValueError) as error:
            raise unreachable(self._api.url, error) from None

    @cached_property
    def _user(self) -> User:
        return User.model_validate(self._api.send("read:user", "GET", "/user"))

    def _issues(self, closed_too: bool, **query: str) -> Iterator[Issue]:
        listed = self._api.pages(ISSUES, "issues", state="all" if closed_too else "open", **query)
        return (issue for issue in map(Issue.model_validate, listed) if not issue.thread.is_pull)

    def _wrote_as(self, login: str | None) -> None:
        """For a forge on which a token may not ask who it is."""


def _permission(thread: Thread) -> str:
    return PULLS if thread.is_pull else ISSUES
