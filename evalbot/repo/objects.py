"""Blobs from git's object store, through one process."""

import contextlib
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbot.errors import Unavailable
from evalbot.repo import large_files

if TYPE_CHECKING:
    import git

# Up to this size, reading a blob is cheaper than starting git anew.
_SMALL = 2**20


class Objects:
    """GitPython's own reader refuses SHA-256 names, and gives a partial clone no credentials."""

    def __init__(self, command: "git.Git", environ: Mapping[str, str], git_folder: Path) -> None:
        self._command = command
        self._environ = dict(environ)
        self._git_folder = git_folder
        self._process: Any = None
        self._blobs: dict[str, bytes] = {}
        self._sizes: dict[str, int] = {}

    def read(self, name: str) -> bytes:
        """For a Git LFS pointer, the content if that is here."""
        if name not in self._blobs:
            self._fetch(name, only_if_small=False)
        if content := large_files.place_of(self._blobs[name], self._git_folder):
            with contextlib.suppress(OSError):
                return content.read_bytes()
        return self._blobs[name]

    def size(self, name: str) -> int:
        """Of what `read` would give."""
        if name not in self._sizes:
            self._fetch(name, only_if_small=True)
        if content := large_files.place_of(self._blobs.get(name, b""), self._git_folder):
            with contextlib.suppress(OSError):
                return content.stat().st_size
        return self._sizes[name]

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(OSError):
                process.proc.communicate()

    def _fetch(self, name: str, *, only_if_small: bool) -> None:
        if self._process is None:
            self._process = self._command.cat_file(
                batch=True, as_process=True, istream=subprocess.PIPE, env=self._environ
            )
        with contextlib.suppress(OSError):
            self._process.stdin.write(f"{name}\n".encode())
            self._process.stdin.flush()
            match self._process.stdout.readline().split():
                case [_, b"blob", written]:
                    size = self._sizes[name] = int(written)
                    if only_if_small and size > _SMALL:
                        self._process.proc.kill()
                        self.close()
                        return
                    data: bytes = self._process.stdout.read(size + 1)
                    if len(data) > size:
                        self._blobs[name] = data[:-1]
                        return
        self.close()
        raise Unavailable(
            f"git cannot read the object {name[:12]}; a partial clone has to reach its remote"
        )
