"""How a front end wants evals replayed, and how it hears of the progress."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import Struct, field

from evalbot.spec.settings import SandboxMode
from evalbot.storage import FOLDER, Storage


class Progress:
    """Says nothing; a front end overrides what it wants to show."""

    def start(self, total: int) -> None:
        pass

    def advance(self) -> None:
        pass

    def stop(self) -> None:
        pass


class _WriteOnly(Storage):
    def read(self, name: str) -> None:
        return None


class Options(Struct, frozen=True):
    sandbox: SandboxMode | None = None
    cache: bool = True
    # Without `cache`, whether what the run learns is left in it all the same.
    refreshes_cache: bool = False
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
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ)  # noqa: TID251
    progress: Progress = field(default_factory=Progress)

    def cache_storage(self, root: Path) -> Storage:
        return Storage(Path(self.environ.get("EVALBOT_CACHE_DIR") or root / FOLDER))

    def reply_cache(self, root: Path) -> Storage | None:
        storage = self.cache_storage(root)
        return storage if self.cache else _WriteOnly(storage.root) if self.refreshes_cache else None
