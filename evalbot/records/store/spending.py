"""The ledger in `.evalbot/usage/`: what each command paid for. It outlives the runs."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from evalbot.records.store.notes import read_notes, write_note
from evalbot.results import Result, Spent, Time


class Spending(Result):
    format: Literal[1] = 1
    created: Time = Field(default_factory=lambda: datetime.now(UTC))
    lines: list[Spent]


def book(root: Path, lines: list[Spent]) -> None:
    write_note(root, "usage", Spending(lines=lines))


def booked(root: Path, warnings: list[str]) -> list[Spending]:
    return read_notes(root, "usage", Spending, warnings)
