"""Waits a little for work that the app did not wait for, whose requests would else go unseen."""

from __future__ import annotations

import sys
import time
import traceback
from collections.abc import Container
from typing import Any

from . import imports

_SECONDS = 2


def wait_for_threads(spared: Container[int | None] = ()) -> None:
    import threading

    def others() -> list[Any]:
        alive = (thread for thread in threading.enumerate() if thread.ident not in spared)
        return [thread for thread in alive if thread is not threading.current_thread()]

    deadline = time.monotonic() + _SECONDS
    while others() and time.monotonic() < deadline:
        # First, so that a pool's worker that has just been handed a job can start on it.
        time.sleep(0.005)
        if not any(map(_is_at_work, others())):
            return


async def wait_for_tasks() -> None:
    import asyncio

    def is_own(task: Any) -> bool:
        return _is_own(getattr(task.get_coro(), "cr_code", None))

    deadline = time.monotonic() + _SECONDS
    while (tasks := list(filter(is_own, asyncio.all_tasks()))) and time.monotonic() < deadline:
        await asyncio.wait(tasks, timeout=deadline - time.monotonic())


def _is_at_work(thread: Any) -> bool:
    """A library's daemon never ends, nor does a pool's worker that waits for a job."""
    top = sys._current_frames().get(thread.ident)
    if top and top.f_code.co_name == "_worker" and "work_queue" in top.f_locals:
        return not top.f_locals["work_queue"].empty()
    codes = [frame.f_code for frame, _ in traceback.walk_stack(top)] if top else []
    # A timer, or a thread that has just been started, is not in its function yet.
    function = getattr(thread, "function", None) or getattr(thread, "_target", None)
    return not thread.daemon or any(map(_is_own, [getattr(function, "__code__", None), *codes]))


def _is_own(code: Any) -> bool:
    return bool(code) and imports.is_own(code.co_filename)
