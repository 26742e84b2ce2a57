"""One version of the files, read the same way wherever it is kept."""

import functools
import hashlib
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping

from evalbot.errors import UsageError

MOST_LINKS = 40
LARGEST_TEXT = 100 * 2**20
# git's modes.
FILE, EXECUTABLE, LINK = "100644", "100755", "120000"


class BadFile(UsageError):
    """A path that is missing, unreadable or out of bounds."""


def _require_small(size: int, path: str) -> None:
    if size > LARGEST_TEXT:
        raise BadFile(f"`{path}` is larger than {LARGEST_TEXT >> 20} MiB")


def decoded(data: bytes, path: str) -> str:
    """The same text whether the file was saved with a byte-order mark, CRLF or neither."""
    _require_small(len(data), path)
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadFile(f"`{path}` is not UTF-8 text (line {line}); save it as UTF-8") from None


class Version(ABC):
    """Paths are relative to the root, with forward slashes, and cannot lead out of it."""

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
        return {path: _blob_id(self.read(path)) for path in paths}

    def files(self, folder: str = "") -> list[str]:
        real = self.resolve(folder)
        if real == folder:
            return sorted(self._list(real))
        below = (path.removeprefix(real).lstrip("/") for path in self._list(real))
        return sorted(posixpath.join(folder, path) for path in below)

    def glob(self, patterns: Iterable[str]) -> list[str]:
        found: set[str] = set()
        for pattern in map(posixpath.normpath, patterns):
            fixed_start = re.split(r"[*?]", pattern, maxsplit=1)[0]
            candidates = self.files(posixpath.dirname(fixed_start))
            found.update(matching(pattern, candidates))
        return sorted(found)

    def exists(self, path: str) -> bool:
        return self._read(self.resolve(path)) is not None

    def read(self, path: str) -> bytes:
        data = self._read(self.resolve(path))
        if data is None:
            raise BadFile(f"`{path}` does not exist")
        return data

    def text(self, path: str) -> str:
        real = self.resolve(path)
        _require_small(self._size_on_disk(real), path)
        if (data := self._read(real)) is None:
            raise BadFile(f"`{path}` does not exist")
        return decoded(data, path)

    def _size_on_disk(self, path: str) -> int:
        """0 where it cannot be told without reading the file."""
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
            elif part.lower() == ".git" or "\\" in part or "\0" in part:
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


def matching(pattern: str, paths: Iterable[str]) -> Iterator[str]:
    return filter(_glob_regex(pattern).fullmatch, paths)


def _blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


@functools.cache
def _glob_regex(pattern: str) -> re.Pattern[str]:
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", pattern)
    # A folder stands for everything in it.
    tail = "" if len(pieces) > 1 else "(?:/.*)?"
    return re.compile("".join(wildcards.get(p) or re.escape(p) for p in pieces) + tail, re.S)
