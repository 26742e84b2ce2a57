"""Merges in git's object store, which leave the checkout and every branch as they are."""

import tempfile
from pathlib import Path

from evalbot.errors import UsageError
from evalbot.repo.edits import Edits
from evalbot.repo.repository import GitError, Repository
from evalbot.repo.version import Version

_NOBODY = "evalbot <evalbot@localhost> 0 +0000"


class Conflict(UsageError):
    pass


def merge_commit(repository: Repository, base: str, head: str) -> str | None:
    """Merges two commits. None if the two conflict, or git is older than 2.38."""
    # A shallow clone has to reach the point where they parted.
    repository.merge_base(base, head)
    try:
        tree = repository.plumb("merge-tree", "--write-tree", base, head).decode().strip()
    except GitError:
        return None
    header = f"tree {tree}\nparent {base}\nparent {head}\nauthor {_NOBODY}\ncommitter {_NOBODY}"
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "commit")).write_text(f"{header}\n\nMerge\n")
        return repository.plumb("hash-object", "-w", "-t", "commit", str(path)).decode().strip()


def carried(repository: Repository, edits: Edits, source: Version, target: Version) -> Edits:
    """Edits to `source` as edits to `target`, without whatever else tells the two apart."""
    moved: Edits = {}
    for path, edited in edits.items():
        before, there = (v.read(path) if v.exists(path) else None for v in (source, target))
        if there in (before, edited):
            moved[path] = edited
        elif (merged := _merged(repository, there, before, edited)) is not None:
            moved[path] = merged
        else:
            raise Conflict(
                f"The base branch has changed `{path}` too. Merge it into this branch first."
            )
    return moved


def _merged(repository: Repository, *contents: bytes | None) -> bytes | None:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("ours", "ancestor", "theirs")]
        for path, data in zip(paths, contents, strict=True):
            if data is None:
                return None
            path.write_bytes(data)
        try:
            return repository.plumb("merge-file", "--stdout", *map(str, paths))
        except GitError:
            return None
