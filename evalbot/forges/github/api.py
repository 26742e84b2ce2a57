"""GitHub's REST API through PyGithub, with every fault turned into a `Refused`."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from evalbot import __version__
from evalbot.forges.github.refusals import Refused, refusal, unreachable
from evalbot.values import Json

if TYPE_CHECKING:
    from github import Github
    from github.Repository import Repository

T = TypeVar("T")

ACTIONS_LOGIN = "github-actions[bot]"


class Api:
    def __init__(self, url: str, repository: str, token: str) -> None:
        self._url, self._repository, self._token = url, repository, token
        # Whose token it is. An App may not ask, so it is noted from whatever evalbot writes.
        self.login: str | None = None
        self.has_retried = False

    def once(self, permission: str, work: "Callable[[Repository], T]") -> T:
        from github import GithubException

        if not self._token:
            raise Refused(
                "GITHUB_TOKEN is not set", "Pass `github.token` to the step by that name."
            )
        try:
            return work(self._client.get_repo(self._repository))
        except GithubException as error:
            raise refusal(error.status, error.data, error.headers or {}, permission) from None
        # Those of `requests`, of a reply that was cut short, and of a redirect to another host.
        except (OSError, ValueError, RuntimeError) as error:
            raise unreachable(self._url, error) from None

    def with_retry(self, permission: str, work: "Callable[[Repository], T]") -> T:
        """A write that got a 502 may have landed, so `work` has to be safe to do again."""
        try:
            return self.once(permission, work)
        except Refused as refused:
            if refused.wait is None:
                raise
            self.has_retried = True
            time.sleep(refused.wait)
        return self.once(permission, work)

    def send(self, permission: str, verb: str, path: str, body: Json = None) -> Json:
        """One request, by its path below the repository. It is not tried again."""

        def request(repository: "Repository") -> Json:
            url = f"{repository.url}/{path}"
            return repository.requester.requestJsonAndCheck(verb, url, input=body)[1]

        return self.once(permission, request)

    def send_with_retry(self, permission: str, verb: str, path: str, body: Json = None) -> Json:
        return self.with_retry(permission, lambda _: self.send(permission, verb, path, body))

    def whoami(self) -> str:
        if self.login is None:
            try:
                self.login = self.once("read:user", lambda _: self._client.get_user().login)
            except Refused as refused:
                if not refused.is_forbidden:
                    raise
                self.login = ACTIONS_LOGIN
        return self.login

    @cached_property
    def _client(self) -> "Github":
        from github import Auth, Github

        return Github(
            auth=Auth.Token(self._token),
            base_url=self._url,
            user_agent=f"evalbot/{__version__}",
            api_version="2022-11-28",
            per_page=100,
            # An object is fetched only when one of its fields is read.
            lazy=True,
            # PyGithub's own retries would send a comment twice.
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
