"""Holds the clock still."""

from __future__ import annotations

import gc
import sys
import time
from collections.abc import Callable
from datetime import date, datetime, timezone
from typing import Any

_UTC = timezone.utc  # noqa: UP017 (Python 3.9)
# The interpreter's caches point at these without owning them.
_replaced: list[object] = []


class _Builtin:
    """Like the function that it replaces, it does not become a method when a class keeps it."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.__name__ = self.__qualname__ = name
        self._function = function

    def __call__(self, *args: Any) -> Any:
        return self._function(*args)


def hold_clock(now: Callable[[], float]) -> None:
    gmtime, localtime, ctime = time.gmtime, time.localtime, time.ctime
    strftime, asctime = time.strftime, time.asctime
    held: dict[str, Callable[..., Any]] = {
        "time": now,
        "time_ns": lambda: round(now() * 10**6) * 1000,
        "gmtime": lambda seconds=None: gmtime(now() if seconds is None else seconds),
        "localtime": lambda seconds=None: localtime(now() if seconds is None else seconds),
        "ctime": lambda seconds=None: ctime(now() if seconds is None else seconds),
        "asctime": lambda moment=None: asctime(moment or localtime(now())),
        "strftime": lambda pattern, moment=None: strftime(pattern, moment or localtime(now())),
    }
    vars(time).update({name: _Builtin(name, function) for name, function in held.items()})
    _replace(date, "today", lambda cls: cls.fromtimestamp(now()))
    _replace(datetime, "now", lambda cls, tz=None: cls.fromtimestamp(now(), tz))
    _replace(datetime, "utcnow", lambda cls: cls.fromtimestamp(now(), _UTC).replace(tzinfo=None))
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()


def _replace(builtin: type, name: str, method: Any) -> None:
    """Changes the type itself. A subclass would show in `repr`, `isinstance` and C extensions."""
    (attributes,) = gc.get_referents(vars(builtin))
    _replaced.append(attributes[name])
    attributes[name] = classmethod(method)
