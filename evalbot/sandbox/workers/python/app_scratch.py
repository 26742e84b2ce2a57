"""The scratch folders of an app, and putting them back as they were after each replay."""

from __future__ import annotations

import base64
import hashlib
import os
import shutil
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

# Any write moves a file's time away from this, however soon it comes.
_LONG_AGO = 10**9


class Scratch:
    def __init__(self, setup: dict[str, Any], entries: Iterable[list[str]]) -> None:
        self._folders = setup["scratch"]
        self._entries = {path: (kind, data) for path, kind, data in entries}
        self._stamps: dict[str, tuple[int, ...]] = {}
        if setup["installed"]:
            installed = os.path.realpath(setup["installed"])
            self._link_installed(setup["app"], installed, setup["linked"])

    def is_fresh(self) -> bool:
        found = dict(self._survey(self._folders))
        return all(found.values()) and len(found) == len(self._entries)

    def restore(self) -> None:
        """Touches only what has changed, as most replays leave most files alone."""
        found = dict(self._survey(self._folders))
        for path in (path for path, intact in found.items() if not intact):
            (shutil.rmtree if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)
        for path, (kind, data) in self._entries.items():
            if not found.get(path):
                _create(path, kind, data)
                self._stamps[path] = _stamp(path)

    def _survey(self, folders: list[str]) -> Iterator[tuple[str, bool]]:
        for folder in folders:
            for name in os.listdir(folder):
                path = f"{folder}/{name}"
                intact = self._stamps.get(path) == _stamp(path)
                yield path, intact
                if intact and self._entries[path][0] == "folder":
                    yield from self._survey([path])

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
            (shutil.rmtree if is_folder else os.unlink)(path)
        _create(path, kind, data)
    whole = hashlib.sha256()
    for path in (path for path, kind, _ in placed if kind in ("file", "program")):
        with open(path, "rb") as file:
            whole.update(hashlib.sha256(file.read()).hexdigest().encode())
    return whole.hexdigest()


def _create(path: str, kind: str, data: str) -> None:
    if kind == "folder":
        os.mkdir(path)
    elif kind == "link":
        os.symlink(data, path)
    else:
        with open(path, "wb") as file:
            file.write(zlib.decompress(base64.b64decode(data)))
        os.chmod(path, 0o755 if kind == "program" else 0o644)
        os.utime(path, (_LONG_AGO, _LONG_AGO))


def _stamp(path: str) -> tuple[int, ...]:
    facts = os.lstat(path)
    if stat.S_ISDIR(facts.st_mode):
        return facts.st_mode, facts.st_ino
    return facts.st_mode, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
