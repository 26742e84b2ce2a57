"""What the runner's variables say about this job."""

import re
import tempfile
from collections.abc import Coroutine, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from evalbot.engine.options import Options
from evalbot.errors import UsageError
from evalbot.forges.actions.runner import Runner
from evalbot.forges.credentials import fetch_environ
from evalbot.forges.github.api import Api
from evalbot.forges.github.refusals import Refused
from evalbot.plan.shards import parse_shard
from evalbot.records.store.codec import first_fault
from evalbot.repo.repository import Repository

T = TypeVar("T")
Event = TypeVar("Event", bound=BaseModel)

_READ_ONLY = (
    "GitHub gives a fork's pull request a read-only token, so that is left to the "
    "`workflow_run` job which `evalbot init` writes."
)


class Completer(Protocol):
    """Runs a use case to its end. The event loop and the signals are the command line's."""

    def __call__(self, work: Coroutine[Any, Any, T], /) -> T: ...


class Job:
    def __init__(
        self, root: Path, environ: Mapping[str, str], runner: Runner, complete: Completer
    ) -> None:
        self.root = root
        self.runner = runner
        self.complete = complete
        # An input that was left out arrives as an empty variable.
        self._environ = {name: value for name, value in environ.items() if value}
        self._token = environ.get("GITHUB_TOKEN", "").strip()
        self._server_url = self._environ.get("GITHUB_SERVER_URL", "https://github.com").rstrip("/")
        # Set for a fork's pull request, whose token no permission can make writable.
        self.is_read_only = False
        self.sha = self._environ.get("GITHUB_SHA")
        self.is_rerun = self._environ.get("GITHUB_RUN_ATTEMPT", "1") != "1"
        # Tells apart the comments and statuses of several evalbot folders in one repository.
        self.name = self._environ.get("EVALBOT_NAME")
        if self.name and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_./-]{0,59}", self.name):
            raise UsageError(
                "The `name` input (EVALBOT_NAME) takes up to 60 letters, digits and `_./-`, "
                "and starts with a letter or digit."
            )
        self.shard = _shard(self._environ.get("EVALBOT_SHARD"))
        # The folder with every shard's report, in the job that merges them.
        self.shard_reports = self._environ.get("EVALBOT_MERGE")
        if self.shard and self.shard_reports:
            raise UsageError("A job takes `shard` or `merge`, not both.")
        # What could not be written, each with its remedy.
        self.refusals: list[str] = []

    def event(self, shape: type[Event]) -> Event:
        path = self._required("GITHUB_EVENT_PATH")
        try:
            return shape.model_validate_json(Path(path).read_bytes())
        except OSError as error:
            raise UsageError(f"GITHUB_EVENT_PATH: cannot read {path}: {error.strerror}") from None
        except ValidationError as error:
            fault = first_fault(error)
            raise UsageError(f"{path} is not the payload of this event: {fault}") from None

    @cached_property
    def api(self) -> Api:
        url = self._environ.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        return Api(url, self._required("GITHUB_REPOSITORY"), self._token)

    @property
    def owner(self) -> str:
        return self._required("GITHUB_REPOSITORY").partition("/")[0]

    def url_of(self, page: str) -> str:
        return f"{self._server_url}/{self._required('GITHUB_REPOSITORY')}/{page}"

    @property
    def run_url(self) -> str | None:
        """The page that shows the job summary."""
        run = self._environ.get("GITHUB_RUN_ID")
        return run and self.url_of(f"actions/runs/{run}")

    @cached_property
    def scratch(self) -> Path:
        """A folder of this step's own, outside the checkout."""
        return Path(tempfile.mkdtemp(prefix="evalbot-", dir=self._environ.get("RUNNER_TEMP")))

    @cached_property
    def cache(self) -> Path:
        """Never in the checkout, where a pull request could commit replies of its own making."""
        if folder := self._environ.get("EVALBOT_CACHE_DIR"):
            return Path(folder)
        return Path(self._environ.get("RUNNER_TEMP") or self.scratch) / "evalbot-cache"

    def upload(self, kind: str, file: str, text: str) -> None:
        """Has the action upload a file, in the artifact named for `kind`."""
        (path := self.scratch / file).write_text(text, "utf-8")
        self.runner.set_outputs({"artifact-name": self.artifact_name(kind), "artifact": path})

    def artifact_name(self, kind: str) -> str:
        """It may hold no slash."""
        return f"evalbot-{(self.name or '').replace('/', '+')}--{kind}"

    def open_repository(self) -> Repository:
        credentials = fetch_environ(self._server_url, self._token, self._environ)
        return Repository(self.root, credentials, self._environ.get("GITHUB_WORKSPACE"))

    def options(self, *, trusted: bool = True, cache: bool = True) -> Options:
        # evalbot.yaml may send any variable to a model or tool, so the token is not among them.
        environ = {name: value for name, value in self._environ.items() if name != "GITHUB_TOKEN"}
        environ["EVALBOT_CACHE_DIR"] = str(self.cache)
        return Options(
            trusted=trusted, cache=cache, shard=self.shard, keeps_ledger=False, environ=environ
        )

    def warn_of(self, refused: Refused, what: str) -> None:
        why = _READ_ONLY if refused.is_forbidden and self.is_read_only else refused
        self.refusals.append(f"{what}. {why}")
        self.runner.annotate("warning", f"{what}. {why} The report is in the job summary.")

    def _required(self, variable: str) -> str:
        if variable not in self._environ:
            raise UsageError(f"{variable} is not set; a GitHub Actions runner sets it.")
        return self._environ[variable]


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    try:
        return parse_shard(text)
    except UsageError:
        raise UsageError("The `shard` input (EVALBOT_SHARD) takes I/N, from 1/N to N/N.") from None
