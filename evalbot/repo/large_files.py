"""Git LFS: a commit holds a pointer, and the content is kept beside git's objects."""

import re
from pathlib import Path

_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*"
    rb"oid sha256:([0-9a-f]{64})\r?\nsize \d+\r?\n"
)


def pointed_at(data: bytes) -> str | None:
    """The content's name, if this is a pointer."""
    found = _POINTER.fullmatch(data)
    return found[1].decode() if found else None


def place_of(data: bytes, git_folder: Path) -> Path | None:
    """Where the content is kept once it has been fetched, if this is a pointer."""
    name = pointed_at(data)
    return git_folder / "lfs/objects" / name[:2] / name[2:4] / name if name else None
