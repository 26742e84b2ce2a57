"""The ledger in `.evalbot/usage/`: what each command paid for. It outlives the runs."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Literal

from msgspec import Raw
from msgspec.json import encode
from msgspec.structs import asdict, replace
from pydantic import Field

from evalbot.models.ledger import Purpose
from evalbot.models.meter import usage_of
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
        self._file: BinaryIO | None = None
        self._is_whole = True
        # Masking and dumping take longer than all the rest, so they are done once for each.
        self._names: dict[tuple[str, Purpose], JsonObject] = {}

    def add(
        self,
        model: str,
        purpose: Purpose,
        used: Tokens,
        cost: float | None,
        role: Role | None = None,
    ) -> None:
        purpose = replace(purpose, role=role) if role else purpose
        usage = usage_of(used, cost)
        if (names := self._names.get((model, purpose))) is None:
            [spent] = _note([Spent(model=model, usage=usage, **asdict(purpose))])["lines"]
            names = self._names[model, purpose] = {k: Raw(json.dumps(v)) for k, v in spent.items()}
        if self._is_whole:
            note = {"format": 1, "created": datetime.now(UTC), "lines": [names | {"usage": usage}]}
            line = encode(note) + b"\n"
            try:
                self._file = self._file or self._storage.open_to_append(self._name)
                self._is_whole = self._file.write(line) == len(line)
            except OSError:
                self._is_whole = False

    def close(self, lines: list[Spent]) -> None:
        if self._file:
            self._file.close()
            self._file = None
        try:
            if self._names:
                self._storage.write(self._name, json.dumps(_note(lines)).encode() + b"\n")
        except OSError as error:
            if not self._is_whole:
                self._notify(f"what this cost is missing from `evalbot usage`: {error}")


def _note(lines: list[Spent]) -> JsonObject:
    return Spending(lines=masked_answer(lines)).model_dump()


def booked(root: Path, warnings: list[str]) -> list[Spending]:
    return read_notes(root, "usage", Spending, warnings)
