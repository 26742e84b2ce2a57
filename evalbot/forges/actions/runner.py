"""Speaks to the Actions runner: the log, annotations, the job summary and outputs."""

import secrets
from collections.abc import Mapping
from typing import Literal

import click

from evalbot.forges.credentials import basic_credentials
from evalbot.privacy.known import KNOWN
from evalbot.privacy.masker import masked_answer, without_keys
from evalbot.report.text import for_log
from evalbot.wording import shorten

Level = Literal["error", "warning", "notice"]

SUMMARY_LIMIT = 1024 * 1024
# The runner counts 4,096 UTF-16 units, of which a character may take two.
LONGEST_ANNOTATION = 2048

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class Runner:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        # In bytes. GitHub drops the whole of a step's summary that is larger than its limit.
        self.summary_room = SUMMARY_LIMIT
        if token := environ.get("GITHUB_TOKEN", "").strip():
            KNOWN.add(token)
            KNOWN.add(basic_credentials(token))

    def log(self, text: str) -> None:
        """The runner obeys no command in `text`."""
        resume = secrets.token_hex(16)
        click.echo(f"::stop-commands::{resume}\n{without_keys(text)}\n::{resume}::")

    def annotate(self, level: Level, message: str, title: str = "evalbot", **place: object) -> None:
        """`place` is a `file`, from the top of the repository, and a `line`."""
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
        """Every value is one line: reports are passed as paths."""
        self._append("GITHUB_OUTPUT", "".join(f"{k}={v}\n" for k, v in outputs.items()))

    def _plain(self, text: str) -> str:
        return for_log(without_keys(text))

    def _append(self, variable: str, text: str) -> None:
        if not (path := self._environ.get(variable)):
            return
        try:
            with open(path, "a", encoding="utf-8") as file:
                file.write(without_keys(text))
        except OSError as error:
            self.annotate("warning", f"{variable}: cannot write {path}: {error.strerror}")
