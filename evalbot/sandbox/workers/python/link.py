"""Lines of `kind JSON` over file descriptors."""

from __future__ import annotations

import json
import os
import select
import threading
from typing import Any


def encode(kind: str, body: Any = None) -> bytes:
    text = json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # A lone surrogate becomes the escape that JSON has for it.
    return f"{kind} {text}\n".encode(errors="backslashreplace")


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


class LineReader:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.unfinished = bytearray()

    def read(self) -> list[bytes]:
        """Reads once, and returns the lines that this completes."""
        chunk = os.read(self.fd, 2**16)
        if not chunk:
            raise EOFError
        self.unfinished += chunk
        if b"\n" not in chunk:
            return []
        *lines, self.unfinished = self.unfinished.split(b"\n")
        return [bytes(line) for line in lines]


class Link:
    """A runner's end of the pipes to its supervisor."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self._reader = LineReader(incoming)
        self._outgoing = outgoing
        self._lines: list[bytes] = []
        self._writing = threading.Lock()

    def write(self, line: bytes) -> None:
        with self._writing:
            write_all(self._outgoing, line)

    def next_answer(self, timeout: float | None = None) -> str | None:
        while not self._lines:
            if not select.select([self._reader.fd], [], [], timeout)[0]:
                return None
            self._lines = self._reader.read()
        return self._lines.pop(0).partition(b" ")[2].decode()
