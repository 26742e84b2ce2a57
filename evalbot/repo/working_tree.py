"""The files on disk, as they were when the tree was opened.

They are read only when needed, which may be minutes later. What has been read is kept, and a file
that changed before that is an error, so that no result mixes two versions.
"""

import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from io import FileIO
from pathlib import Path

from evalbot.errors import Unavailable
from evalbot.repo.index import Git, Index
from evalbot.repo.version import EXECUTABLE, FILE, LINK, BadFile, Version

_LARGEST_KEPT = 2**20


class FilesChanged(Unavailable):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} changed while evalbot was running; run it again")


class WorkingTree(Version):
    def __init__(self, root: Path, git: Git | None, git_folder: Path | None = None) -> None:
        """`git` is None outside a git repository."""
        self._root = f"{root}/"
        self._git = git
        self._git_folder = git_folder
        self._opened = time.time_ns()
        self._contents: dict[str, bytes | None] = {}
        self._links: dict[str, str | None] = {}
        self._listings: dict[str, list[str]] = {}
        self._hashes: dict[str, str] = {}

    def modes(self) -> Mapping[str, str]:
        return self._modes

    def blob_ids(self, paths: Iterable[str]) -> dict[str, str]:
        """Reads only the files that differ from git's index."""
        if self._index is None:
            return super().blob_ids(paths)
        known = self._index.clean
        ids = {path: known.get(path, "") for path in paths}
        unknown = [path for path, blob in ids.items() if not blob and path not in self._hashes]
        self._hashes |= self._index.hash([p for p in unknown if os.access(self._root + p, os.R_OK)])
        for path in unknown:
            self._require_unchanged(path)
        return {path: blob or self._hashes.get(path, "") for path, blob in ids.items()}

    def is_tracked(self, path: str) -> bool:
        return self._index is not None and path in self._index.modes

    @property
    def pinned(self) -> Mapping[str, str]:
        """The commit of each submodule."""
        return self._index.pinned if self._index else {}

    def link_target(self, path: str) -> str | None:
        if path not in self._links:
            try:
                self._links[path] = os.readlink(self._root + path)
            except OSError:
                self._links[path] = None
            else:
                self._require_unchanged(path)
        return self._links[path]

    @cached_property
    def _index(self) -> Index | None:
        if self._git is None:
            return None
        index = Index(self._git)
        # Editors' `git status` rewrites the index too, so that alone says nothing.
        if self._git_folder and self._is_newer(f"{self._git_folder}/index"):
            if self._is_newer(f"{self._git_folder}/HEAD"):
                raise FilesChanged("the branch that is checked out")
            for path in index.clean:
                if self._is_newer(self._root + path):
                    raise FilesChanged(f"`{path}`")
        return index

    def _is_newer(self, place: str) -> bool:
        """Whether it was written since the tree was opened. A time in the future is no sign."""
        try:
            facts = os.lstat(place)
        except OSError:
            return False
        now = time.time_ns()
        return any(self._opened < when <= now for when in (facts.st_mtime_ns, facts.st_ctime_ns))

    def _require_unchanged(self, path: str) -> None:
        """An untracked file may change: it can be the log of this very run."""
        is_gone = path in self._listed and not os.path.lexists(self._root + path)
        if is_gone or self._is_newer(self._root + path):
            index = self._index
            if not (index and path in index.unsure and path not in index.modes and not is_gone):
                raise FilesChanged(f"`{path}`")

    @property
    def _listed(self) -> Mapping[str, str]:
        """`_modes`, without asking git for them."""
        modes: Mapping[str, str] = self.__dict__.get("_modes", {})
        return modes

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
        if not folder:
            return self._modes
        if folder not in self._listings:
            # With those that have been deleted since, so that they are missed.
            earlier = (path for path in self._listed if path.startswith(f"{folder}/"))
            self._listings[folder] = list({*self._walk(folder), *earlier})
        return self._listings[folder]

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

    def size_of(self, path: str) -> int:
        try:
            return os.stat(self._root + path).st_size
        except OSError:
            return 0

    def _read(self, path: str) -> bytes | None:
        if path in self._contents:
            return self._contents[path]
        data = self._read_from_disk(path)
        if data is not None or path in self._listed:
            self._require_unchanged(path)
        if len(data or b"") <= _LARGEST_KEPT:
            self._contents[path] = data
        return data

    def _read_from_disk(self, path: str) -> bytes | None:
        try:
            with FileIO(self._root + path) as file:
                return file.readall()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except OSError as error:
            raise BadFile(f"`{path}` cannot be read: {error.strerror}") from None
