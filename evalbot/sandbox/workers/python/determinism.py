"""Holds the clock still."""

from __future__ import annotations

import gc
import sys
import time
from datetime import date, datetime
from typing import Any

# The interpreter's caches point at these without owning them.
_replaced: list[object] = []


def hold_clock(now: float) -> None:
    gmtime, ctime, strftime, asctime = time.gmtime, time.ctime, time.strftime, time.asctime
    vars(time).update(
        time=lambda: now,
        time_ns=lambda: round(now * 10**6) * 1000,
        gmtime=lambda seconds=None: gmtime(now if seconds is None else seconds),
        localtime=lambda seconds=None: gmtime(now if seconds is None else seconds),
        ctime=lambda seconds=None: ctime(now if seconds is None else seconds),
        asctime=lambda moment=None: asctime(moment or gmtime(now)),
        strftime=lambda pattern, moment=None: strftime(pattern, moment or gmtime(now)),
    )
    _replace(date, "today", lambda cls: cls.fromtimestamp(now))
    _replace(datetime, "now", lambda cls, tz=None: cls.fromtimestamp(now, tz))
    _replace(datetime, "utcnow", lambda cls: cls.fromtimestamp(now))  # Local time is UTC.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()


def _replace(builtin: type, name: str, method: Any) -> None:
    """Changes the type itself. A subclass would show in `repr`, `isinstance` and C extensions."""
    (attributes,) = gc.get_referents(vars(builtin))
    _replaced.append(attributes[name])
    attributes[name] = classmethod(method)
