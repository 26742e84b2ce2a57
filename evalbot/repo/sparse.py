"""A sparse checkout: what git left off the disk is as the index has it, and is not deleted."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from evalbot.repo.index import Git
from evalbot.repo.objects import Objects
from evalbot.repo.version import LINK
from evalbot.repo.working_tree import WorkingTree


class SparseTree(WorkingTree):
    def __init__(self, root: Path, git: Git, git_folder: Path, objects: Objects) -> None:
        super().__init__(root, git, git_folder)
        self._objects = objects

    def blob_ids(self, paths: Iterable[str]) -> dict[str, str]:
        wanted, absent = list(paths), self._absent
        on_disk = super().blob_ids(path for path in wanted if path not in absent)
        return on_disk | {path: absent[path] for path in wanted if path in absent}

    def link_target(self, path: str) -> str | None:
        if path in self._absent and self.modes()[path] == LINK:
            return os.fsdecode(self._objects.read(self._absent[path]))
        return super().link_target(path)

    def size_of(self, path: str) -> int:
        blob = self._absent.get(path)
        return self._objects.size(blob) if blob else super().size_of(path)

    def modes(self) -> Mapping[str, str]:
        return self._all_modes

    @cached_property
    def _all_modes(self) -> dict[str, str]:
        assert self._index is not None
        return self._modes | {path: self._index.modes[path] for path in self._absent}

    @cached_property
    def _absent(self) -> dict[str, str]:
        assert self._index is not None
        skipped = self._index.skipped.items()
        return {path: blob for path, blob in skipped if not os.path.lexists(self._root + path)}

    def _list(self, folder: str) -> Iterable[str]:
        below = f"{folder}/" if folder else ""
        return [*super()._list(folder), *(p for p in self._absent if p.startswith(below))]

    def _read(self, path: str) -> bytes | None:
        return (
            self._objects.read(self._absent[path]) if path in self._absent else super()._read(path)
        )
