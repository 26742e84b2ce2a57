"""The scores that people give, in `.evalbot/scores/`. A run's own are stored with it."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from evalbot.records.store.notes import read_notes, write_note
from evalbot.results import Score, Time


class GivenScore(Score):
    format: Literal[1] = 1
    run: str
    # The key of one eval of the run; None for the run as a whole.
    eval: str | None = None
    created: Time = Field(default_factory=lambda: datetime.now(UTC))


def give(root: Path, score: GivenScore) -> None:
    write_note(root, "scores", score)


def given_by_run(root: Path, warnings: list[str]) -> dict[str, list[GivenScore]]:
    by_run: dict[str, list[GivenScore]] = {}
    for score in read_notes(root, "scores", GivenScore, warnings):
        by_run.setdefault(score.run, []).append(score)
    return by_run
