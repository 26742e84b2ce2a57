"""Limits on what users' data and expressions may cost in evalbot's own process."""

import errno
import os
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
        # Has `tick` called after so many seconds. Only evalbot's own process has one.
        self.set_timer: Callable[[float], object] | None = None
        self.is_on = False
        self.start: tuple[float, int] | None = None

    def tick(self, *_: object) -> None:
        if not (self.is_on and self.set_timer):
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
        self.set_timer(min(max(pause, _TICK_SECONDS), 1))


WATCH = _Watch()


def watched(work: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    """Stops work that takes too much: Jinja, JMESPath and JSON Schema have no limits of their own.

    The timer's signal reaches only the main thread of evalbot's own process, so that is where
    every front end has evals replayed.
    """
    set_timer = WATCH.set_timer
    if WATCH.is_on or not set_timer or threading.current_thread() is not threading.main_thread():
        return work(*arguments, **keywords)
    WATCH.start, WATCH.is_on = None, True
    set_timer(_TICK_SECONDS)
    try:
        try:
            return work(*arguments, **keywords)
        finally:
            WATCH.is_on = False
    except _Stop as stop:
        raise TooCostly(str(stop)) from None
    finally:
        set_timer(0)
