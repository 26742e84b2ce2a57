"""The files as they are on disk."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from evalbot.repo.index import Git, Index
from evalbot.repo.version import EXECUTABLE, FILE, LINK, BadFile, Version


class WorkingTree(Version):
    def __init__(self, root: Path, git: Git | None) -> None:
        """`git` is None outside a git repository."""
        self._root = f"{root}/"
        self._git = git

    def modes(self) -> Mapping[str, str]:
        return self._modes

    def blob_ids(self, paths: Iterable[str]) -> dict[str, str]:
        """Reads only the files that differ from git's index."""
        if self._index is None:
            return super().blob_ids(paths)
        known = self._index.clean
        ids = {path: known.get(path, "") for path in paths}
        readable = [p for p, blob in ids.items() if not blob and os.access(self._root + p, os.R_OK)]
        return ids | self._index.hash(readable)

    @property
    def pinned(self) -> Mapping[str, str]:
        """The commit of each submodule."""
        return self._index.pinned if self._index else {}

    def link_target(self, path: str) -> str | None:
        try:
            return os.readlink(self._root + path)
        except OSError:
            return None

    @cached_property
    def _index(self) -> Index | None:
        return Index(self._git) if self._git else None

    @cached_property
    def _modes(self) -> dict[str, str]:
        index = self._index
        modes = {path: index.modes[path] for path in index.clean} if index else {}
        for path in index.unsure if index else self._walk(""):
            mode = self._mode_on_disk(path)
            if mode in (FILE, EXECUTABLE) and index and not index.trusts_executable_bit:
                mode = EXECUTABLE if index.modes.get(path) == EXECUTABLE else FILE
            if mode:
                modes[path] = mode
        return modes

    def _mode_on_disk(self, path: str) -> str | None:
        """None for what is neither a file nor a link."""
        try:
            mode = os.lstat(self._root + path).st_mode
        except OSError:
            return None
        if stat.S_ISREG(mode):
            return EXECUTABLE if mode & stat.S_IXUSR else FILE
        return LINK if stat.S_ISLNK(mode) else None

    def _list(self, folder: str) -> Iterable[str]:
        # Only the root needs git, to keep out of folders such as node_modules.
        return self._walk(folder) if folder else self._modes

    def _walk(self, folder: str) -> Iterator[str]:
        try:
            entries = list(os.scandir(self._root + folder))
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            raise BadFile(f"`{folder}` cannot be read: {error.strerror}") from None
        for entry in entries:
            path = f"{folder}/{entry.name}" if folder else entry.name
            if not entry.is_dir(follow_symlinks=False):
                yield path
            elif entry.name not in (".git", ".evalbot"):
                yield from self._walk(path)

    def size_on_disk(self, path: str) -> int:
        try:
            return os.stat(self._root + path).st_size
        except OSError:
            return 0

    def _read(self, path: str) -> bytes | None:
        try:
            with open(self._root + path, "rb") as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except OSError as error:
            raise BadFile(f"`{path}` cannot be read: {error.strerror}") from None
