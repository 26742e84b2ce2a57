"""Turns what a user typed, in the current folder, into what the use cases take."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbot.commands.schema_files import refresh_schemas
from evalbot.repo.repository import Repository, find_root

if TYPE_CHECKING:
    from evalbot.engine.options import Options


def open_repository() -> Repository:
    root = find_root(Path.cwd())
    refresh_schemas(root)
    return Repository(root, workspace=os.getenv("GITHUB_WORKSPACE"))


def from_root(selectors: Sequence[str], root: Path) -> list[str]:
    """The selectors, with each file that was typed from the current folder named from the root."""
    paths = {s: os.path.relpath(s, root) for s in selectors if os.path.exists(s)}
    return [
        paths[s] if s in paths and (os.path.isfile(s) or paths[s].startswith("evals")) else s
        for s in selectors
    ]


def options_from(shard: str | None = None, progress: bool = False, **rest: Any) -> "Options":
    from evalbot.commands.progress import progress_for_stderr
    from evalbot.engine.options import Options
    from evalbot.plan.shards import parse_shard

    if progress:
        rest["progress"] = progress_for_stderr()
    return Options(shard=None if shard is None else parse_shard(shard), **rest)
