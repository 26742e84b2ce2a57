"""A version with edits laid over it. Nothing is written anywhere."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from evalbot.repo.version import FILE, LARGEST_TEXT, LINK, Submodule, Version, blob_hash, blob_id
from evalbot.repo.working_tree import WorkingTree


class Patched(Version):
    def __init__(self, under: Version, edits: Mapping[str, bytes | None]) -> None:
        """The edits' paths are free of links, and None deletes a file."""
        self._under = under
        self._edits = edits

    def modes(self) -> Mapping[str, str]:
        return self._modes

    def blob_ids(self, paths: Iterable[str]) -> dict[str, str]:
        wanted = list(paths)
        untouched = self._under.blob_ids([path for path in wanted if path not in self._edits])
        like = next(iter(untouched.values()), "")
        return untouched | {p: self._id_of_edit(p, like) for p in wanted if p in self._edits}

    def _id_of_edit(self, path: str, like: str) -> str:
        return blob_id(self.read(path), like)

    def submodules(self) -> Mapping[str, Submodule]:
        return self._under.submodules()

    def is_tracked(self, path: str) -> bool:
        return path in self._under.modes() and self._under.is_tracked(path)

    def size_of(self, path: str) -> int:
        return len(self._edits[path] or b"") if path in self._edits else self._under.size_of(path)

    def link_target(self, path: str) -> str | None:
        return None if path in self._edits else self._under.link_target(path)

    @cached_property
    def _modes(self) -> dict[str, str]:
        modes = dict(self._under.modes())
        for path, data in self._edits.items():
            if data is None:
                modes.pop(path, None)
            elif modes.get(path, LINK) == LINK:
                modes[path] = FILE
        return modes

    def _list(self, folder: str) -> Iterable[str]:
        below = f"{folder}/" if folder else ""
        written = (p for p, data in self._edits.items() if data is not None and p.startswith(below))
        return [*(p for p in self._under._list(folder) if p not in self._edits), *written]

    def _read(self, path: str) -> bytes | None:
        return self._edits[path] if path in self._edits else self._under._read(path)


class Overlaid(Patched):
    """A version with a folder's files laid over it. Each is read only when it is needed."""

    def __init__(self, under: Version, folder: Path) -> None:
        self._folder = folder
        self._overlay = overlay = WorkingTree(folder, None)
        self._sources = {under.resolve(path): overlay.resolve(path) for path in overlay.files()}
        super().__init__(under, dict.fromkeys(self._sources, b""))

    def size_of(self, path: str) -> int:
        source = self._sources.get(path)
        return super().size_of(path) if source is None else self._overlay.size_of(source)

    def _id_of_edit(self, path: str, like: str) -> str:
        if (size := self.size_of(path)) <= LARGEST_TEXT:
            return super()._id_of_edit(path, like)
        start = blob_hash(size, like)
        with (self._folder / self._sources[path]).open("rb") as file:
            return hashlib.file_digest(file, lambda: start).hexdigest()

    def _read(self, path: str) -> bytes | None:
        source = self._sources.get(path)
        return super()._read(path) if source is None else self._overlay.read(source)
