"""The files of a commit, read from git's objects so that the checkout is never touched."""

import bisect
import os
from collections.abc import Iterable, Mapping

from evalbot.repo.objects import Objects
from evalbot.repo.version import LINK, Version


class Commit(Version):
    def __init__(self, sha: str | None, listing: bytes, objects: Objects) -> None:
        """`listing` is the output of `git ls-tree -r -z`."""
        self.sha = sha
        self._objects = objects
        self._modes: dict[str, str] = {}
        self._blobs: dict[str, str] = {}
        # The commit of each submodule.
        self.pinned: dict[str, str] = {}
        for entry in filter(None, os.fsdecode(listing).split("\0")):
            facts, _, path = entry.partition("\t")
            mode, kind, blob = facts.split()
            if kind == "blob":
                self._modes[path], self._blobs[path] = mode, blob
            else:
                self.pinned[path] = blob
        self._paths = sorted(self._blobs)

    def modes(self) -> Mapping[str, str]:
        return self._modes

    def blob_ids(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: self._blobs[path] for path in paths}

    def link_target(self, path: str) -> str | None:
        is_link = self._modes.get(path) == LINK
        return os.fsdecode(self._objects.read(self._blobs[path])) if is_link else None

    def size_of(self, path: str) -> int:
        return self._objects.size(self._blobs[path]) if path in self._blobs else 0

    def _list(self, folder: str) -> Iterable[str]:
        if not folder:
            return self._paths
        # "0" is the character after "/".
        start, end = (bisect.bisect_left(self._paths, folder + edge) for edge in "/0")
        return self._paths[start:end]

    def _read(self, path: str) -> bytes | None:
        return self._objects.read(self._blobs[path]) if path in self._blobs else None
