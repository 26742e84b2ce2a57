"""evalbot's own folder in a repository: private, ignored by git, written atomically."""

import os
import tempfile
from pathlib import Path

FOLDER = ".evalbot"


class Storage:
    """Files by relative name. Nothing is created until the first write."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except OSError:
            return None

    def write(self, name: str, data: bytes) -> None:
        ignore = self.root / ".gitignore"
        if not ignore.exists():
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            _replace(ignore, b"*\n")
        path = self.root / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _replace(path, data)


def _replace(path: Path, data: bytes) -> None:
    handle, scratch = tempfile.mkstemp(dir=path.parent, prefix=".writing-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
        os.replace(scratch, path)
    except BaseException:
        os.unlink(scratch)
        raise
