"""Has Linux say which folders were written to, so that a large tree need not be searched."""

from __future__ import annotations

import os
import struct
from contextlib import suppress

# From inotify(7): modify, attrib, close_write, moved_from, moved_to, create and delete.
_WRITES = 0x3CE
_EVENT = struct.Struct("iIII")
_OVERFLOW = -1


class Changes:
    """Raises OSError where the kernel cannot tell, as when it has no more watches to give."""

    def __init__(self) -> None:
        import ctypes

        self._libc = ctypes.CDLL(None)
        self._folders: dict[int, str] = {}
        self._fd = _checked(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))

    def watch(self, folder: str) -> None:
        number = self._libc.inotify_add_watch(self._fd, os.fsencode(folder), _WRITES)
        self._folders[_checked(number)] = folder

    def take(self) -> set[str] | None:
        """The folders that were written to since the last call; None if it lost count."""
        numbers = set()
        with suppress(BlockingIOError):
            while events := os.read(self._fd, 2**16):
                offset = 0
                while offset < len(events):
                    number, _, _, size = _EVENT.unpack_from(events, offset)
                    numbers.add(number)
                    offset += _EVENT.size + size
        return None if _OVERFLOW in numbers else {self._folders[number] for number in numbers}


def _checked(result: int) -> int:
    if result < 0:
        raise OSError("inotify is not to be had")
    return result
