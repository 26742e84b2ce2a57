"""What the bot asks of the CI system that started it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Protocol

from evalbot.repo.repository import Repository

Level = Literal["error", "warning", "notice"]


class Runner(Protocol):
    # The job's variables, without the forge's token.
    environ: Mapping[str, str]
    # The commit that is checked out.
    sha: str | None
    # The same for each attempt, and larger for a later run.
    run_id: str | None
    is_rerun: bool
    # A folder outside the checkout that the job's steps share.
    temp: str | None
    # The bytes that the job's summary can still take.
    summary_room: int

    @property
    def run_url(self) -> str | None:
        """The page of the run."""

    @property
    def is_private(self) -> bool:
        """Whether the repository is known to be, and so what the job uploads."""

    def open_repository(self, root: Path) -> Repository:
        """The checkout, able to fetch and push with the forge's token."""

    def log(self, text: str) -> None:
        """The runner obeys no command in `text`."""

    def annotate(self, level: Level, message: str, title: str = "evalbot", **place: object) -> None:
        """`place` is a `file`, from the top of the repository, and a `line`."""

    def summarise(self, markdown: str) -> None: ...

    def set_outputs(self, outputs: Mapping[str, object]) -> None:
        """Every value is one line: reports are passed as paths."""
