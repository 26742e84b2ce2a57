"""The ledger in `.evalbot/usage/`: what each command paid for. It outlives the runs."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Literal

from msgspec import to_builtins
from msgspec.structs import asdict, replace
from pydantic import Field

from evalbot.models.ledger import Ledger, Purpose
from evalbot.models.meter import Meter
from evalbot.models.tokens import Tokens
from evalbot.privacy.masker import masked_answer
from evalbot.records.store.notes import read_notes
from evalbot.results import Result, Role, Spent, Time, new_id
from evalbot.storage import FOLDER, Storage
from evalbot.values import JsonObject


class Spending(Result):
    format: Literal[1] = 1
    created: Time = Field(default_factory=lambda: datetime.now(UTC))
    lines: list[Spent]


class Book:
    """One command's file. It gets a line for each call, so that a kill loses no figure.

    At the end, one line with the sums takes their place.
    """

    def __init__(self, root: Path, notify: Callable[[str], None]) -> None:
        self._storage, self._name = Storage(root / FOLDER), f"usage/{new_id('usage')}.json"
        self._notify = notify
        self._sums = Ledger()
        self._file: BinaryIO | None = None
        self._is_whole = True
        # Masking and dumping take longer than all the rest, so they are done once for each.
        self._notes: dict[tuple[str, Purpose], JsonObject] = {}

    def add(
        self,
        model: str,
        purpose: Purpose,
        used: Tokens,
        cost: float | None,
        role: Role | None = None,
    ) -> None:
        purpose = replace(purpose, role=role) if role else purpose
        self._sums.add(model, purpose, used, cost)
        (meter := Meter()).add(used, cost)
        if (note := self._notes.get((model, purpose))) is None:
            note = _note([Spent(model=model, usage=meter.usage, **asdict(purpose))])
            self._notes[model, purpose] = note
        if self._is_whole:
            note["created"] = datetime.now(UTC).isoformat()
            note["lines"][0]["usage"] = to_builtins(meter.usage)
            line = _line(note)
            try:
                self._file = self._file or self._storage.open_to_append(self._name)
                self._is_whole = self._file.write(line) == len(line)
            except OSError:
                self._is_whole = False

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None
        try:
            if lines := self._sums.lines:
                self._storage.write(self._name, _line(_note(lines)))
        except OSError as error:
            if not self._is_whole:
                self._notify(f"what this cost is missing from `evalbot usage`: {error}")


def _note(lines: list[Spent]) -> JsonObject:
    return Spending(lines=masked_answer(lines)).model_dump()


def _line(note: JsonObject) -> bytes:
    return json.dumps(note).encode() + b"\n"


def booked(root: Path, warnings: list[str]) -> list[Spending]:
    return read_notes(root, "usage", Spending, warnings)
