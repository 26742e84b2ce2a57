"""The files as they are on disk."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from evalbot.repo.version import BadFile, Version


class WorkingTree(Version):
    def __init__(self, root: Path, not_ignored: Callable[[], list[str] | None]) -> None:
        self._root = f"{root}/"
        self._not_ignored = not_ignored

    def link_target(self, path: str) -> str | None:
        try:
            return os.readlink(self._root + path)
        except OSError:
            return None

    def _list(self, folder: str) -> Iterable[str]:
        # Only the root needs git, to keep out of folders such as node_modules.
        if not folder and (known := self._not_ignored()) is not None:
            return [path for path in known if self._is_file_or_link(path)]
        return self._walk(folder)

    def _is_file_or_link(self, path: str) -> bool:
        """git also lists deleted files, and submodules."""
        return os.path.isfile(self._root + path) or os.path.islink(self._root + path)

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

    def _read(self, path: str) -> bytes | None:
        try:
            with open(self._root + path, "rb") as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except OSError as error:
            raise BadFile(f"`{path}` cannot be read: {error.strerror}") from None
