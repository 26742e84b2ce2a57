"""Limits on what users' data and expressions may cost in evalbot's own process."""

import errno
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

DEEPEST = 100
TOO_DEEP = f"nested more than {DEEPEST} levels deep"

LARGEST_TEXT_MIB = 100
LARGEST_RECORDS_MIB = 500

MOST_SECONDS = 5.0
MOST_MEBIBYTES = 512
_TICK_SECONDS = 0.05


def read_within(path: str | Path, mebibytes: int) -> bytes:
    """A file that the user named. One that is larger raises OSError, and is not read."""
    most = mebibytes * 2**20
    with open(path, "rb") as file:
        # A pipe tells no size, so the reading is bounded too.
        if os.fstat(file.fileno()).st_size <= most and len(data := file.read(most + 1)) <= most:
            return data
    raise OSError(errno.EFBIG, f"the file is larger than {mebibytes} MiB")


def is_too_deep(value: Any) -> bool:
    """Everything else may then walk the value by recursion."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(DEEPEST):
        if not level:
            break
        level = [
            item
            for outer in level
            for item in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(item, (dict, list))
        ]
    return bool(level)


class TooCostly(Exception):
    """The message follows the name of what was stopped."""


class _Stop(BaseException):
    """Passes the `except Exception` of the library that it interrupts."""


class _Watch:
    """Looks in on the main thread, by a timer of processor time that most work ends before."""

    def __init__(self) -> None:
        self.is_installed = self.is_on = False
        self.start: tuple[float, int] | None = None

    def tick(self, *_: object) -> None:
        if not self.is_on:
            return
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        seconds, mebibytes = time.thread_time(), peak >> (20 if sys.platform == "darwin" else 10)
        self.start = self.start or (seconds, mebibytes)
        if seconds - self.start[0] > MOST_SECONDS:
            self.is_on = False
            raise _Stop(f"took more than {MOST_SECONDS:g} s")
        if mebibytes - self.start[1] > MOST_MEBIBYTES:
            self.is_on = False
            raise _Stop(f"took more than {MOST_MEBIBYTES} MiB of memory")
        # Ever more seldom: each signal also goes into the event loop's small buffer, unread.
        pause = (seconds - self.start[0]) / 2
        signal.setitimer(signal.ITIMER_PROF, min(max(pause, _TICK_SECONDS), 1))


_watch = _Watch()


def watched(work: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    """For Jinja, JMESPath and JSON Schema, which have no limits of their own.

    Signals reach the main thread only, so work in another is not watched.
    """
    has_timer = sys.platform != "win32" and threading.current_thread() is threading.main_thread()
    if _watch.is_on or not has_timer:
        return work(*arguments, **keywords)
    if not _watch.is_installed:
        signal.signal(signal.SIGPROF, _watch.tick)
        _watch.is_installed = True
    _watch.start, _watch.is_on = None, True
    signal.setitimer(signal.ITIMER_PROF, _TICK_SECONDS)
    try:
        try:
            return work(*arguments, **keywords)
        finally:
            _watch.is_on = False
    except _Stop as stop:
        raise TooCostly(str(stop)) from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
