"""The Actions runner: its variables, the event, the log, annotations, the summary and outputs."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import click
from pydantic import BaseModel, ValidationError

from evalbot.bot.runner import Level
from evalbot.errors import UsageError
from evalbot.forges.actions.payloads import AnyEvent
from evalbot.forges.api import Api, is_gitea
from evalbot.forges.credentials import basic_credentials, fetch_environ
from evalbot.privacy.known import KNOWN
from evalbot.privacy.masker import masked_answer, without_keys
from evalbot.records.store.codec import first_fault
from evalbot.repo.repository import Repository
from evalbot.report.text import for_log
from evalbot.wording import shorten

Event = TypeVar("Event", bound=BaseModel)

SUMMARY_LIMIT = 1024 * 1024
# The runner counts 4,096 UTF-16 units, of which a character may take two.
LONGEST_ANNOTATION = 2048

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class ActionsRunner:
    def __init__(self, environ: Mapping[str, str]) -> None:
        # An input that was left out arrives as an empty variable. evalbot.yaml may send any
        # variable to a model or tool, so the token is not among them.
        self.environ: Mapping[str, str] = {
            name: value for name, value in environ.items() if value and name != "GITHUB_TOKEN"
        }
        self.sha = self.environ.get("GITHUB_SHA")
        self.run_id = self.environ.get("GITHUB_RUN_ID")
        self.is_rerun = self.environ.get("GITHUB_RUN_ATTEMPT", "1") != "1"
        self.temp = self.environ.get("RUNNER_TEMP")
        self.server_url = self.environ.get("GITHUB_SERVER_URL", "https://github.com").rstrip("/")
        self._api_url = self.environ.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        # In bytes. GitHub drops the whole of a step's summary that is larger than its limit.
        self.summary_room = SUMMARY_LIMIT
        self._token = environ.get("GITHUB_TOKEN", "").strip()
        if self._token:
            KNOWN.add(self._token)
            KNOWN.add(basic_credentials(self._token))

    def event(self, shape: type[Event]) -> Event:
        path = self._required("GITHUB_EVENT_PATH")
        try:
            return shape.model_validate_json(Path(path).read_bytes())
        except OSError as error:
            raise UsageError(f"GITHUB_EVENT_PATH: cannot read {path}: {error.strerror}") from None
        except ValidationError as error:
            fault = first_fault(error)
            raise UsageError(f"{path} is not the payload of this event: {fault}") from None

    def api(self) -> Api:
        return Api(self._api_url, self._required("GITHUB_REPOSITORY"), self._token)

    @property
    def run_url(self) -> str | None:
        # Gitea's pages go by the run's number in its repository.
        run = self.environ.get("GITHUB_RUN_NUMBER") if is_gitea(self._api_url) else self.run_id
        return run and f"{self.server_url}/{self._required('GITHUB_REPOSITORY')}/actions/runs/{run}"

    @property
    def is_private(self) -> bool:
        repository = self.event(AnyEvent).repository
        return repository is not None and repository.private

    def open_repository(self, root: Path) -> Repository:
        credentials = fetch_environ(self.server_url, self._token, self.environ)
        return Repository(root, credentials, self.environ.get("GITHUB_WORKSPACE"))

    def log(self, text: str) -> None:
        resume = secrets.token_hex(16)
        click.echo(f"::stop-commands::{resume}\n{without_keys(text)}\n::{resume}::")

    def annotate(self, level: Level, message: str, title: str = "evalbot", **place: object) -> None:
        properties = ",".join(
            f"{name}={self._plain(str(value)).translate(_IN_PROPERTY)}"
            for name, value in {**place, "title": shorten(title, 200)}.items()
        )
        text = shorten(self._plain(masked_answer(message)), LONGEST_ANNOTATION).translate(
            _IN_MESSAGE
        )
        click.echo(f"::{level} {properties}::{text}")

    def summarise(self, markdown: str) -> None:
        if (size := len(without_keys(markdown).encode())) <= self.summary_room:
            self.summary_room -= size
            self._append("GITHUB_STEP_SUMMARY", markdown)

    def set_outputs(self, outputs: Mapping[str, object]) -> None:
        self._append("GITHUB_OUTPUT", "".join(f"{k}={v}\n" for k, v in outputs.items()))

    def _required(self, variable: str) -> str:
        if variable not in self.environ:
            raise UsageError(f"{variable} is not set; an Actions runner sets it.")
        return self.environ[variable]

    def _plain(self, text: str) -> str:
        return for_log(without_keys(text))

    def _append(self, variable: str, text: str) -> None:
        if not (path := self.environ.get(variable)):
            return
        try:
            with open(path, "a", encoding="utf-8") as file:
                file.write(without_keys(text))
        except OSError as error:
            self.annotate("warning", f"{variable}: cannot write {path}: {error.strerror}")
