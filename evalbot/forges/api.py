"""A repository's REST API through PyGithub, with every fault turned into a `Refused`."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from evalbot import __version__
from evalbot.bot.forge import Refused
from evalbot.forges.refusals import refusal, unreachable
from evalbot.values import Json

if TYPE_CHECKING:
    from github.Requester import Requester

_NEXT_QUERY = re.compile(r'<[^>?]*\?([^>]*)>; rel="next"')


def is_gitea(api_url: str) -> bool:
    """Or Forgejo. GitHub's API is at the top of its host, or at `/api/v3`."""
    return api_url.rstrip("/").endswith("/api/v1")


class Api:
    def __init__(self, url: str, repository: str, token: str) -> None:
        self.url, self.repository, self._token = url, repository, token
        self._host = "Gitea" if is_gitea(url) else "GitHub"

    def send(self, permission: str, verb: str, path: str, body: Json = None) -> Json:
        """One request, by its path below the repository, or from the top if it starts with `/`.

        `permission` is what the request needs, as it is written in a workflow.
        """
        return self.exchange(permission, verb, path, body)[1]

    def pages(self, permission: str, path: str, **query: str) -> Iterator[Json]:
        """The items of a list. A page is fetched when it is reached."""
        size = "limit" if is_gitea(self.url) else "per_page"
        following: str | None = urlencode(query | {size: "100"})
        while following:
            headers, items = self.exchange(permission, "GET", f"{path}?{following}")
            yield from items or ()
            # The link's query alone, since Gitea's links name its public host and not the runner's.
            link = _NEXT_QUERY.search(headers.get("link", ""))
            following = link[1] if link else None

    def exchange(
        self, permission: str, verb: str, path: str, body: Json = None
    ) -> tuple[Mapping[str, str], Json]:
        """As `send`, with the reply's headers."""
        if not self._token:
            raise Refused(
                "GITHUB_TOKEN is not set", "Pass `github.token` to the step by that name."
            )
        if not path.startswith("/"):
            path = f"/repos/{self.repository}/{path}".rstrip("/")
        try:
            status, headers, text = self._requester.requestJson(verb, path, input=body)
            # A proxy's page, or an answer that ends in its headers, is no empty list.
            if status in (200, 201) and verb in ("GET", "POST"):
                return headers, json.loads(text)
        # Those of `requests`, of a reply that was cut short, and of a redirect to another host.
        except (OSError, ValueError, RuntimeError) as error:
            raise unreachable(self.url, error) from None
        data = None
        with suppress(ValueError):
            data = json.loads(text)
        if status >= 400:
            raise refusal(self._host, status, data, headers, permission)
        return headers, data

    @cached_property
    def _requester(self) -> "Requester":
        from github import Auth, Github

        return Github(
            auth=Auth.Token(self._token),
            base_url=self.url,
            user_agent=f"evalbot/{__version__}",
            api_version="2022-11-28",
            # PyGithub's own retries would send a comment twice.
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester
