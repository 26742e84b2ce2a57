"""Has work done in a process of evalbot's own, for a program that is not evalbot.

Only there can a timer stop an endless template or pattern, whichever thread asked. It also keeps
evalbot's libraries, and the secrets that it learns, apart from the program's own.
"""

import asyncio
import contextlib
import os
import pickle
import subprocess
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Generic, TypeVar

from evalbot.errors import CannotEvaluate
from evalbot.interpreter import python_command

T = TypeVar("T")

# A module's `async def`, or a `functools.partial` of one, so that it can be pickled.
Work = Callable[[], Coroutine[Any, Any, T]]

# Set by the command line, which needs no second process.
in_own_process = ContextVar("in_own_process", default=False)

# The parent is noted first, since it may be gone by the end of the imports.
_SERVE = """\
import os
parent = os.getppid()
from evalbot.cli.process import serve
serve({answers}, parent)
"""


class WorkerProcess(Generic[T]):
    """One piece of work under way, in `folder`. It ends at the latest with this process."""

    def __init__(
        self, work: Work[T], folder: Path, environ: Mapping[str, str] | None = None
    ) -> None:
        # What the work returned or raised, once its process is gone.
        self.ended: Future[T | Exception] = Future()
        order = pickle.dumps(work)
        answers, answering = os.pipe()
        try:
            self._process = subprocess.Popen(
                python_command(_SERVE.format(answers=answering)),
                env=environ,
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[answering],
            )
        except OSError as error:
            os.close(answers)
            raise CannotEvaluate(f"evalbot's process could not start: {error}") from None
        finally:
            os.close(answering)
        self._thread = threading.Thread(target=self._listen, args=(order, answers), daemon=True)
        self._thread.start()

    def result(self) -> T:
        """Waits for the end, and returns or raises what the work did."""
        self.wait()
        outcome = self.ended.result()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def wait(self) -> None:
        self.ended.result()
        self._thread.join()

    def stop(self) -> None:
        """Cancels the work, which then books what it spent and closes its sandboxes."""
        self._process.terminate()

    def _listen(self, order: bytes, answers: int) -> None:
        orders = self._process.stdin
        assert orders
        with contextlib.suppress(BrokenPipeError):
            orders.write(order)
            orders.flush()
        with open(answers, "rb") as file:
            answer = file.read()
        code = self._process.wait()
        # Only now, since the end of its input tells a worker that its caller is gone.
        with contextlib.suppress(BrokenPipeError):
            orders.close()
        try:
            outcome = pickle.loads(answer)
        # Reading it imports modules, which may raise anything, and the caller is waiting.
        except BaseException as error:
            why = error if answer else f"exit status {code}"
            outcome = CannotEvaluate(f"evalbot's process gave no result: {why}")
        self.ended.set_result(outcome)


def perform(work: Work[T], folder: Path) -> T:
    """Does the work and waits for it. An interruption stops it."""
    worker = WorkerProcess(work, folder)
    try:
        return worker.result()
    finally:
        worker.stop()
        worker.wait()


async def aperform(work: Work[T], folder: Path) -> T:
    """Does the work without blocking the event loop. Cancelling stops it."""
    if in_own_process.get():
        return await work()
    worker = WorkerProcess(work, folder)
    ended = asyncio.wrap_future(worker.ended)
    try:
        await asyncio.shield(ended)
    finally:
        worker.stop()
        await asyncio.shield(ended)
    return worker.result()
