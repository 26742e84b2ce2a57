"""The scratch folders of an app, and putting them back as they were after each replay."""

from __future__ import annotations

import base64
import hashlib
import os
import shutil
import stat
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from .app_changes import Changes
from .app_gateway import send

# Any write moves a file's time away from this, however soon it comes.
_LONG_AGO = 10**9
# Up to this many files are looked at after each replay, which is as quick as watching them.
_MOST_SEARCHED = 500


class Scratch:
    def __init__(self, setup: dict[str, Any], entries: Iterable[list[str]]) -> None:
        self._roots = setup["scratch"]
        self._entries = {path: (kind, data) for path, kind, data in entries}
        self._stamps: dict[str, tuple[int, ...]] = {}
        if setup["installed"]:
            installed = os.path.realpath(setup["installed"])
            self._link_installed(setup["app"], installed, setup["linked"])
        # What each folder is to hold.
        self._contents: dict[str, list[str]] = {root: [] for root in self._roots}
        for path, (kind, _) in self._entries.items():
            self._contents[path.rpartition("/")[0]].append(path)
            if kind == "folder":
                self._contents[path] = []
        self._suspects = set(self._roots)
        # The times of the far folders and of the links in them, which any use of them moves.
        self._far: dict[str, tuple[int, int] | None] = {}
        self._changes: Changes | None = None
        if len(self._entries) > _MOST_SEARCHED and not setup.get("workspace"):
            # Without inotify, as on macOS, every folder is searched.
            with suppress(OSError, ImportError, AttributeError):
                self._changes = Changes()
        for root in self._roots:
            self._watch(root)

    def is_fresh(self) -> bool:
        return not any(any(self._survey(folder)) for folder in self._suspected())

    def restore(self) -> None:
        """Touches only what has changed, as most replays leave most files alone."""
        if any(_times(path) != times for path, times in self._far.items()):
            send("wanted")
            raise OSError("this copy lacks files that the app uses")
        # A folder comes before what it holds, so none is reached through a link in its place.
        had_hard_links = [self._mend(folder) for folder in self._suspected()]
        # A write through another name is not told to the file's own folder.
        for folder in self._contents if any(had_hard_links) else ():
            self._mend(folder)
        self._suspects = set()
        if self._changes:
            self._changes.take()

    def _mend(self, folder: str) -> bool:
        """Returns whether a file that it removed had another name."""
        spoilt, missing = self._survey(folder)
        had_hard_links = [_remove(path) for path in spoilt]
        for path in missing:
            self._lay_out(path)
        return any(had_hard_links)

    def _suspected(self) -> list[str]:
        """The folders that may have been written to."""
        written = self._changes.take() if self._changes else None
        self._suspects.update(self._contents if written is None else written)
        return sorted(self._suspects)

    def _survey(self, folder: str) -> tuple[set[str], list[str]]:
        """What has to go from a folder, and what has to be made there."""
        found = {f"{folder}/{name}" for name in os.listdir(folder)}
        intact = {path for path in found if self._stamps.get(path) == _stamp(path)}
        return found - intact, [path for path in self._contents[folder] if path not in intact]

    def _lay_out(self, path: str) -> None:
        _create(path, *self._entries[path])
        self._stamps[path] = _stamp(path)
        if self._entries[path][0] == "far":
            self._stand_in(path, self._entries[path][1].split("/"))
        elif path in self._contents:
            for inner in self._contents[path]:
                self._lay_out(inner)
            self._watch(path)

    def _stand_in(self, folder: str, names: list[str]) -> None:
        """Has a link to nowhere for each name. Following one, or listing them, sets an `atime`."""
        links = [f"{folder}/{name}" for name in names]
        for link in links:
            os.symlink("/nowhere", link)
        os.utime(links[0], (_LONG_AGO, _LONG_AGO), follow_symlinks=False)
        os.path.exists(links[0])
        is_telling = os.lstat(links[0]).st_atime != _LONG_AGO
        for path in (*links, folder):
            os.utime(path, (_LONG_AGO, _LONG_AGO), follow_symlinks=False)
            self._far[path] = _times(path) if is_telling else (0, 0)

    def _watch(self, folder: str) -> None:
        try:
            if self._changes:
                self._changes.watch(folder)
        except OSError:
            self._changes = None

    def _link_installed(self, app: str, installed: str, names: list[str] | None) -> None:
        for folder, (kind, _) in list(self._entries.items()):
            if kind == "folder" and f"{folder}/".startswith(f"{app}/"):
                twin = installed + folder[len(app) :]
                with suppress(OSError):
                    for name in os.listdir(twin):
                        path = f"{folder}/{name}"
                        if (names is None or name in names) and path not in self._entries:
                            self._entries.update(self._links(path, app, installed))

    def _links(self, path: str, app: str, installed: str) -> dict[str, tuple[str, str]]:
        """One link, or a folder of them where a workspace's package has to lead to the copy."""
        twin, name = installed + path[len(app) :], os.path.basename(path)
        whole = {path: ("link", twin)}
        if os.path.islink(twin):
            own = os.path.join(app, os.path.relpath(os.path.realpath(twin), installed))
            if own in self._entries and "/node_modules/" not in own[len(app) :]:
                return {path: ("link", own)}
        holds_packages = name in ("node_modules", ".bin") or name.startswith("@")
        if not (holds_packages and os.path.isdir(twin)):
            return whole
        parts = {path: ("folder", "")}
        for inner in os.listdir(twin):
            parts.update(self._links(f"{path}/{inner}", app, installed))
        leads_to_copy = any(target.startswith(f"{app}/") for _, target in parts.values())
        return parts if leads_to_copy else whole


def put(folder: str, entries: list[list[str]]) -> str:
    """Lays files over a workspace, through no link. Returns the digest of what it then reads."""
    placed = [(os.path.normpath(f"{folder}/{place}"), kind, data) for place, kind, data in entries]
    for path, kind, data in placed:
        is_folder = os.path.isdir(path) and not os.path.islink(path)
        if is_folder and kind == "folder":
            os.chmod(path, 0o755)
            continue
        if os.path.lexists(path):
            _remove(path)
        _create(path, kind, data)
    whole = hashlib.sha256()
    for path in (path for path, kind, _ in placed if kind in ("file", "program")):
        with open(path, "rb") as file:
            whole.update(hashlib.sha256(file.read()).hexdigest().encode())
    return whole.hexdigest()


def _remove(path: str) -> bool:
    """Returns whether a file there had another name."""
    if not stat.S_ISDIR((facts := os.lstat(path)).st_mode):
        os.unlink(path)
        return facts.st_nlink > 1
    had_hard_links = [_remove(f"{path}/{name}") for name in os.listdir(path)]
    os.rmdir(path)
    return any(had_hard_links)


def _create(path: str, kind: str, data: str) -> None:
    if kind in ("folder", "far"):
        os.mkdir(path)
    elif kind == "link":
        os.symlink(data, path)
    elif kind == "copy":
        shutil.copy(data, path)
        os.utime(path, (_LONG_AGO, _LONG_AGO))
    else:
        with open(path, "wb") as file:
            file.write(zlib.decompress(base64.b64decode(data)))
        os.chmod(path, 0o755 if kind == "program" else 0o644)
        os.utime(path, (_LONG_AGO, _LONG_AGO))


def _times(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        facts = os.lstat(path)
        return facts.st_atime_ns, facts.st_ctime_ns
    return None


def _stamp(path: str) -> tuple[int, ...]:
    facts = os.lstat(path)
    if stat.S_ISDIR(facts.st_mode):
        return facts.st_mode, facts.st_ino
    return facts.st_mode, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
