"""Blobs from git's object store, through one process."""

import contextlib
import subprocess
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from evalbot.errors import Unavailable

if TYPE_CHECKING:
    import git


class Objects:
    """GitPython's own reader refuses SHA-256 names, and gives a partial clone no credentials."""

    def __init__(self, command: "git.Git", environ: Mapping[str, str]) -> None:
        self._command = command
        self._environ = dict(environ)
        self._process: Any = None
        self._blobs: dict[str, bytes] = {}

    def blob(self, name: str) -> bytes:
        if name not in self._blobs:
            self._blobs[name] = self._fetch(name)
        return self._blobs[name]

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(OSError):
                process.proc.communicate()

    def _fetch(self, name: str) -> bytes:
        if self._process is None:
            self._process = self._command.cat_file(
                batch=True, as_process=True, istream=subprocess.PIPE, env=self._environ
            )
        with contextlib.suppress(OSError):
            self._process.stdin.write(f"{name}\n".encode())
            self._process.stdin.flush()
            match self._process.stdout.readline().split():
                case [_, b"blob", size]:
                    data: bytes = self._process.stdout.read(int(size) + 1)
                    if len(data) > int(size):
                        return data[:-1]
        self.close()
        raise Unavailable(
            f"git cannot read the object {name[:12]}; a partial clone has to reach its remote"
        )
