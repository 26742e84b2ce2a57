"""One version of the files, read the same way wherever it is kept."""

import hashlib
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from evalbot.encoding import BadEncoding, decode
from evalbot.errors import UsageError
from evalbot.limits import LARGEST_TEXT_MIB
from evalbot.repo.globs import folders_to_search, matching
from evalbot.repo.large_files import pointed_at

MOST_LINKS = 40
LARGEST_TEXT = LARGEST_TEXT_MIB * 2**20
# git's modes.
FILE, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"


class BadFile(UsageError):
    """A path that is missing, unreadable or out of bounds."""


def _require_small(size: int, path: str) -> None:
    if size > LARGEST_TEXT:
        raise BadFile(f"`{path}` is larger than {LARGEST_TEXT >> 20} MiB")


def decoded(data: bytes, path: str) -> str:
    """The same text whichever encoding and line endings the file was saved with."""
    _require_small(len(data), path)
    if pointed_at(data):
        remedy = "run `git lfs pull`, or give actions/checkout `lfs: true`"
        raise BadFile(f"`{path}` is kept in Git LFS, and its content is not here: {remedy}")
    try:
        return decode(data).text.replace("\r\n", "\n")
    except BadEncoding as error:
        raise BadFile(f"`{path}` is {error}") from None


class Submodule(NamedTuple):
    sha: str
    # None where its files cannot be had.
    version: "Version | None"

    def why_absent(self, folder: str) -> str:
        return (
            f"the submodule `{folder}` is not here at {self.sha[:7]}; run `git submodule update "
            "--init --recursive`, or give actions/checkout `submodules: recursive`"
        )


class Version(ABC):
    """One version of the files.

    Paths are relative to the root, with forward slashes, and cannot lead out of it.
    """

    sha: str | None = None

    @abstractmethod
    def modes(self) -> Mapping[str, str]:
        """The mode of every file and link that git does not ignore."""

    @abstractmethod
    def link_target(self, path: str) -> str | None:
        """Where a symbolic link points; None for anything else."""

    @abstractmethod
    def _list(self, folder: str) -> Iterable[str]:
        """Every file and link below a folder that is free of links. "" is the root."""

    @abstractmethod
    def _read(self, path: str) -> bytes | None:
        """The bytes at a path that is free of links; None if no file is there."""

    def blob_ids(self, paths: Iterable[str]) -> dict[str, str]:
        """What git would call the content of each of these files, which are not links."""
        return {path: blob_id(self.read(path)) for path in paths}

    def submodules(self) -> Mapping[str, Submodule]:
        return {}

    def is_tracked(self, path: str) -> bool:
        """Whether this file is in a commit, or staged for one."""
        return True

    def files(self, folder: str = "") -> list[str]:
        real = self.resolve(folder)
        if real == folder:
            return sorted(self._list(real))
        below = (path.removeprefix(real).lstrip("/") for path in self._list(real))
        return sorted(posixpath.join(folder, path) for path in below)

    def glob(self, patterns: Iterable[str]) -> list[str]:
        found: set[str] = set()
        for pattern in map(posixpath.normpath, patterns):
            for folder in folders_to_search(pattern):
                found.update(matching(pattern, self.files(folder)))
        return sorted(found)

    def exists(self, path: str) -> bool:
        real = self.resolve(path)
        return self.size_of(real) > LARGEST_TEXT or self._read(real) is not None

    def read(self, path: str) -> bytes:
        data = self._read(self.resolve(path))
        if data is None:
            raise BadFile(f"`{path}` does not exist")
        return data

    def read_as_committed(self, path: str) -> bytes:
        """Without the CRLF that git put in on checkout, so that a commit gives the same bytes."""
        data = self.read(path)
        if b"\r\n" not in data or b"\0" in data:
            return data
        plain = data.replace(b"\r\n", b"\n")
        [blob] = self.blob_ids([self.resolve(path)]).values()
        return plain if blob == blob_id(plain, like=blob) else data

    def text(self, path: str) -> str:
        return decoded(self.read_text_file(path), path)

    def read_text_file(self, path: str) -> bytes:
        """Refuses a file that is too large to be text, before reading it."""
        real = self.resolve(path)
        _require_small(self.size_of(real), path)
        if (data := self._read(real)) is None:
            raise BadFile(f"`{path}` does not exist")
        return data

    def size_of(self, path: str) -> int:
        """The size of a file, told without reading a large one. 0 where there is none."""
        return 0

    def resolve(self, path: str) -> str:
        """The same path, free of links."""
        done: list[str] = []
        pending = path.split("/")[::-1]
        leaves, links = path.startswith("/"), 0
        while pending and not leaves:
            part = pending.pop()
            if part in ("", "."):
                continue
            if part == "..":
                leaves, done = not done, done[:-1]
            elif part.lower() == ".git" or "\0" in part or self._has_stray_backslash(part, path):
                raise BadFile(f"`{path}` may not hold `.git`, a backslash or a NUL")
            elif (target := self.link_target("/".join([*done, part]))) is None:
                done.append(part)
            elif (links := links + 1) > MOST_LINKS:
                raise BadFile(f"`{path}` is a loop of links")
            else:
                leaves = target.startswith("/")
                pending += target.split("/")[::-1]
        if leaves:
            raise BadFile(f"`{path}` leads outside the repository")
        return "/".join(done)

    def _has_stray_backslash(self, part: str, path: str) -> bool:
        """On Windows it would separate folders. Elsewhere a file may really be named so."""
        return "\\" in part and path not in self.modes()


def blob_id(data: bytes, like: str = "") -> str:
    hashed = blob_hash(len(data), like)
    hashed.update(data)
    return hashed.hexdigest()


def blob_hash(size: int, like: str) -> "hashlib._Hash":
    """Git's name for these bytes.

    `like` is another name from the same repository, whose length tells which hash it uses.
    """
    algorithm = hashlib.sha256 if len(like) == 64 else hashlib.sha1
    return algorithm(b"blob %d\0" % size, usedforsecurity=False)
