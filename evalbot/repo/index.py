"""What git already knows about the files on disk, which saves reading them."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

from evalbot.repo.version import EXECUTABLE, FILE, SUBMODULE

_PATHS_PER_COMMAND = 200


class Git(Protocol):
    def __call__(self, command: str, *arguments: str) -> bytes: ...


class Index:
    def __init__(self, git: Git) -> None:
        self._git = git
        # Of every tracked path.
        self.modes: dict[str, str] = {}
        # The blob of each file that is on disk as it is in the index.
        self.clean: dict[str, str] = {}
        # The other paths that are not ignored. Only the disk can say what they are, if anything.
        self.unsure: set[str] = set()
        # The blob of each file that git was told to skip, and the commit of each submodule.
        self.skipped: dict[str, str] = {}
        self.pinned: dict[str, str] = {}

        which = "--stage", "--modified", "--others", "--exclude-standard"
        for entry in filter(None, os.fsdecode(git("ls-files", "-z", "-v", *which)).split("\0")):
            tag, rest = entry[0], entry[2:]
            if tag == "?":
                self.unsure.add(rest)
                continue
            facts, _, path = rest.partition("\t")
            self.modes[path], blob, _ = facts.split()
            if self.modes[path] == SUBMODULE:
                self.pinned[path] = blob
            elif tag in "Ss":
                self.skipped[path] = blob
            # Other tags mark a file that is modified, in conflict, or that git was told to skip.
            if tag == "H" and self.modes[path] in (FILE, EXECUTABLE):
                self.clean[path] = blob
            else:
                self.unsure.add(path)
        for path in self.unsure:
            self.clean.pop(path, None)

    @cached_property
    def trusts_executable_bit(self) -> bool:
        setting = self._git("config", "--type=bool", "--default=true", "core.fileMode")
        return setting.strip() == b"true"

    def hash(self, paths: Sequence[str]) -> dict[str, str]:
        """The blobs that committing these files would make: line endings and filters apply."""
        blobs: list[str] = []
        for start in range(0, len(paths), _PATHS_PER_COMMAND):
            some = paths[start : start + _PATHS_PER_COMMAND]
            blobs += self._git("hash-object", "--", *some).decode().split()
        return dict(zip(paths, blobs, strict=True))
