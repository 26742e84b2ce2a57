"""The orphan branch that holds what scheduled jobs remember."""

import random
import time
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from pydantic import ValidationError

from evalbot.bot import forge
from evalbot.bot.committing import BranchMoved, commit, move, tip
from evalbot.bot.job import Job
from evalbot.errors import EvalbotError, Unavailable
from evalbot.records.nights import NightEntry, NightlyState
from evalbot.records.store.codec import first_fault
from evalbot.repo.edits import Edits
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.report.nightly import NIGHTS_SHOWN
from evalbot.results import Result

Stored = TypeVar("Stored", bound=Result)

BRANCH = "evalbot/data"
# Of nights, and of batches that ran alone. The branch's earlier commits have the rest.
ENTRIES_KEPT = 400
TRIES = 8

_MEMORY = "memory.json"


class HistoryBranch:
    """The history as one commit has it. An entry's file is named for its time and its job."""

    def __init__(self, version: Version) -> None:
        self._version = version

    @cached_property
    def memory(self) -> NightlyState:
        return (
            self._read(_MEMORY, NightlyState) if self._version.exists(_MEMORY) else NightlyState()
        )

    @cached_property
    def nights(self) -> list[NightEntry]:
        """The latest, oldest first."""
        return [self._read(path, NightEntry) for path in self._files("nights")[-NIGHTS_SHOWN:]]

    def batches_after(self, night: NightEntry | None) -> list[NightEntry]:
        start = _path("batches", night) if night else ""
        return [self._read(path, NightEntry) for path in self._files("batches") if path > start]

    def with_entry(self, entry: NightEntry, *, is_night: bool) -> Edits:
        folder = "nights" if is_night else "batches"
        files = self._files(folder)
        own = next((path for path in files if path.endswith(f"_{entry.job}.json")), None)
        edits: Edits = dict.fromkeys(files[: 1 - ENTRIES_KEPT])
        return edits | {own or _path(folder, entry): _written(entry)}

    def with_memory(self) -> Edits:
        return {_MEMORY: _written(self.memory)}

    def _files(self, folder: str) -> list[str]:
        return self._version.glob([f"{folder}/*.json"])

    def _read(self, path: str, shape: type[Stored]) -> Stored:
        try:
            return shape.model_validate_json(self._version.read(path))
        except ValidationError as error:
            raise EvalbotError(
                f"`{path}` on `{BRANCH}` cannot be read ({first_fault(error)}). Upgrade evalbot "
                "if a newer one wrote it; else mend or delete the file"
            ) from None


def read(job: Job, repository: Repository) -> HistoryBranch:
    return _at(repository, tip(job, BRANCH))


def update(
    job: Job, repository: Repository, change: Callable[[HistoryBranch], Edits], message: str
) -> None:
    """Commits a change to the history.

    Where another job was quicker, `change` is made again on top of that one's.
    """
    for tried in range(TRIES):
        time.sleep(random.uniform(0, forge.PAUSE_SECONDS * tried))
        edits = change(_at(repository, old := tip(job, BRANCH)))
        try:
            if edits and (new := commit(job, repository, old, edits, message)) != old:
                move(job, repository, BRANCH, old, new)
        except BranchMoved:
            continue
        return
    raise Unavailable(f"Other jobs moved `{BRANCH}` {TRIES} times in a row. Re-run the job")


def _at(repository: Repository, sha: str | None) -> HistoryBranch:
    return HistoryBranch(repository.commit(sha) if sha else repository.nothing())


def _path(folder: str, entry: NightEntry) -> str:
    return f"{folder}/{entry.started:%Y%m%dT%H%M%S%f}_{entry.job}.json"


def _written(stored: Result) -> bytes:
    return f"{stored.model_dump_json(indent=1)}\n".encode()
