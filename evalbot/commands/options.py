"""How a front end wants evals replayed, and how it hears of the progress."""

import os
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field

from evalbot.spec.settings import SandboxMode


class Progress:
    """Says nothing; a front end overrides what it wants to show."""

    def start(self, total: int) -> None:
        pass

    def advance(self) -> None:
        pass

    def stop(self) -> None:
        pass


@dataclass(frozen=True)
class Options:
    sandbox: SandboxMode | None = None
    cache: bool = True
    dry_run: bool = False
    repeat: int | None = None
    # Which of how many jobs this is, from 1.
    shard: tuple[int, int] | None = None
    # The keys of the evals that blocked in the last check, which one lucky sample does not clear.
    blocked_before: Collection[str] = ()
    label: str | None = None
    # False for a fork: the base's settings hold, and code runs in Docker or not at all.
    trusted: bool = True
    # Whether what is spent goes into `.evalbot/usage/`.
    keeps_ledger: bool = True
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ)
    progress: Progress = field(default_factory=Progress)
    # Completed from any thread, it ends the replays with `asyncio.CancelledError`.
    cancelled: Future[None] | None = None
