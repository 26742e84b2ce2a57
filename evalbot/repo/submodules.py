"""A version with its submodules' files in their places."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from evalbot.repo.version import BadFile, Submodule, Version


class WithSubmodules(Version):
    def __init__(self, outer: Version, submodules: Mapping[str, Submodule]) -> None:
        self.sha = outer.sha
        self._outer = outer
        self._submodules = submodules
        self._inner = {f"{path}/": s.version for path, s in submodules.items() if s.version}

    def submodules(self) -> Mapping[str, Submodule]:
        return self._submodules

    def modes(self) -> Mapping[str, str]:
        return self._modes

    def blob_ids(self, paths: Iterable[str]) -> dict[str, str]:
        by_place: dict[str, list[str]] = {}
        for path in paths:
            place = self._place_of(path)
            by_place.setdefault(place, []).append(path.removeprefix(place))
        return {
            place + path: blob
            for place, own in by_place.items()
            for path, blob in self._at(place).blob_ids(own).items()
        }

    def link_target(self, path: str) -> str | None:
        place = self._place_of(path)
        return self._at(place).link_target(path.removeprefix(place))

    @cached_property
    def _modes(self) -> dict[str, str]:
        places = ("", *self._inner)
        return {at + path: mode for at in places for path, mode in self._at(at).modes().items()}

    def _list(self, folder: str) -> Iterable[str]:
        below = f"{folder}/" if folder else ""
        self._require_checked_out(below)
        place = self._place_of(below)
        listed = self._at(place)._list(below.removeprefix(place).removesuffix("/"))
        found = [place + path for path in listed if self._place_of(place + path) == place]
        for other, version in self._inner.items():
            if other != place and other.startswith(below):
                found += (other + path for path in version._list(""))
        return found

    def _read(self, path: str) -> bytes | None:
        self._require_checked_out(path)
        place = self._place_of(path)
        return self._at(place)._read(path.removeprefix(place))

    def is_tracked(self, path: str) -> bool:
        place = self._place_of(path)
        return self._at(place).is_tracked(path.removeprefix(place))

    def size_of(self, path: str) -> int:
        place = self._place_of(path)
        return self._at(place).size_of(path.removeprefix(place))

    def _place_of(self, path: str) -> str:
        return next((place for place in self._inner if path.startswith(place)), "")

    def _at(self, place: str) -> Version:
        return self._inner.get(place, self._outer)

    def _require_checked_out(self, path: str) -> None:
        for folder, submodule in self._submodules.items():
            if submodule.version is None and path.startswith(f"{folder}/"):
                raise BadFile(f"`{path}` cannot be read: {submodule.why_absent(folder)}")
