"""evalbot's own folder in a repository: private, ignored by git, written atomically."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

FOLDER = ".evalbot"
# A name holds all that it takes to order and address records without opening them.
RECORD_NAME = re.compile(r"(\d{8}T\d{12})\.(recorded|report)\.([\w-]+)\.json")
# The names that evalbot gives its files, in each folder that is pruned.
_EXPIRING = {
    "runs": RECORD_NAME,
    "cache": re.compile(r"((fix-)?[0-9a-f]{64}|workflows(-\d+)?)\.json|runs\.jsonl"),
    "footprints": re.compile(r"[0-9a-f]{64}\.json\.gz"),
    "traces": re.compile(r"[0-9a-f]{32}\.jsonl\.gz"),
    "undo": re.compile(r"[0-9a-f]{12}\.(json|\d+)"),
    "outputs": re.compile(r"[0-9a-f]{64}"),
}
_UNFINISHED = re.compile(r"\.writing-[0-9a-f]{16}")


class Storage:
    """Files by relative name. Nothing is created until the first write."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prepared: set[str] = set()

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except OSError:
            return None

    def write(self, name: str, data: bytes | Iterable[bytes]) -> None:
        write_atomically(self._prepare(name), data, private=True)

    def open_to_append(self, name: str) -> BinaryIO:
        """Without a buffer, so that each write outlasts the process."""
        return open(self._prepare(name), "ab", buffering=0, opener=partial(os.open, mode=0o600))

    def copy(self, name: str, source: Path) -> None:
        (path := self._prepare(name)).touch(mode=0o600, exist_ok=False)
        shutil.copyfile(source, path)

    def prune(self, oldest: float) -> None:
        """Deletes what evalbot stored before that time. Any other file stays."""
        for folder, names in _EXPIRING.items():
            # A link could lead out of evalbot's own folder.
            if self.root.is_symlink() or (self.root / folder).is_symlink():
                continue
            for file in files_in(self.root / folder):
                if names.fullmatch(file.name) or _UNFINISHED.fullmatch(file.name):
                    with suppress(OSError):
                        if file.stat(follow_symlinks=False).st_mtime < oldest:
                            os.unlink(file)

    def _prepare(self, name: str) -> Path:
        """Makes the file's folder. A root of another name, or a link, may be the user's folder."""
        path, folder = self.root / name, os.path.dirname(name)
        if folder in self._prepared and os.path.isdir(f"{self.root}/{folder}"):
            return path
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        is_own = self.root.name == FOLDER and not self.root.is_symlink()
        if is_own:
            _ignore(self.root)
        with suppress(FileExistsError):
            path.parent.mkdir(mode=0o700, parents=True)
            if not is_own:
                _ignore(path.parent)
        self._prepared.add(folder)
        return path


def _ignore(folder: Path) -> None:
    if not (ignore := folder / ".gitignore").exists():
        write_atomically(ignore, b"*\n", private=True)


def files_in(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def write_atomically(path: Path, data: bytes | Iterable[bytes], *, private: bool = False) -> None:
    """Unless it is to be its owner's alone, a file keeps its permissions."""
    scratch = path.with_name(f".writing-{secrets.token_hex(8)}")
    try:
        with open(scratch, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if not private and path.exists():
                shutil.copymode(path, scratch)
            file.writelines([data] if isinstance(data, bytes) else data)
        os.replace(scratch, path)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise
