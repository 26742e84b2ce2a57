"""evalbot's own folder in a repository: private, ignored by git, written atomically."""

import os
import secrets
import shutil
from functools import partial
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
            write_atomically(ignore, b"*\n", private=True)
        path = self.root / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, data, private=True)


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """Unless it is to be its owner's alone, a file keeps its permissions."""
    scratch = path.with_name(f".writing-{secrets.token_hex(8)}")
    try:
        with open(scratch, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if not private and path.exists():
                shutil.copymode(path, scratch)
            file.write(data)
        os.replace(scratch, path)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise
