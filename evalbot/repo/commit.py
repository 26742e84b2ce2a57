"""The files of a commit, read from git's objects so that the checkout is never touched."""

import bisect
import os
from collections.abc import Callable, Iterable

from evalbot.repo.version import Version

LINK_MODE = "120000"


class Commit(Version):
    def __init__(self, sha: str | None, listing: bytes, read_blob: Callable[[str], bytes]) -> None:
        """`listing` is the output of `git ls-tree -r -z`."""
        self.sha = sha
        self._read_blob = read_blob
        self._entries: dict[str, tuple[str, str]] = {}
        for entry in filter(None, os.fsdecode(listing).split("\0")):
            facts, _, path = entry.partition("\t")
            mode, kind, blob = facts.split()
            if kind == "blob":
                self._entries[path] = mode, blob
        self._paths = sorted(self._entries)

    def link_target(self, path: str) -> str | None:
        mode, blob = self._entries.get(path, ("", ""))
        return os.fsdecode(self._read_blob(blob)) if mode == LINK_MODE else None

    def _list(self, folder: str) -> Iterable[str]:
        if not folder:
            return self._paths
        # "0" is the character after "/".
        start, end = (bisect.bisect_left(self._paths, folder + edge) for edge in "/0")
        return self._paths[start:end]

    def _read(self, path: str) -> bytes | None:
        return self._read_blob(self._entries[path][1]) if path in self._entries else None
