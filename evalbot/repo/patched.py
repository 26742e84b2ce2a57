"""A version with edits laid over it. Nothing is written anywhere."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from evalbot.repo.version import FILE, LINK, Submodule, Version, blob_id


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
        return untouched | {p: blob_id(self.read(p), like) for p in wanted if p in self._edits}

    def submodules(self) -> Mapping[str, Submodule]:
        return self._under.submodules()

    def is_tracked(self, path: str) -> bool:
        return path in self._under.modes() and self._under.is_tracked(path)

    def size_on_disk(self, path: str) -> int:
        return 0 if path in self._edits else self._under.size_on_disk(path)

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
