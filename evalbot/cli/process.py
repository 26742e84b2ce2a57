"""What only evalbot's own process may do: own the event loop, the signals and the environment."""

import atexit
import contextlib
import functools
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from evalbot.errors import CannotEvaluate, EvalbotError, UsageError
from evalbot.limits import WATCH
from evalbot.privacy.known import KNOWN
from evalbot.privacy.masker import masked_answer
from evalbot.privacy.streams import masking_streams

T = TypeVar("T")

# Inside a git hook these would aim git at the hook's repository, whatever `-C` says.
_GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")

_ORPHAN_POLL_SECONDS = 0.05

_exit_codes: list[int] = []

# For reading.
environ: Mapping[str, str] = os.environ


def prepare() -> None:
    """Sets up a process that does nothing but evalbot's work."""
    for name in _GIT_LOCATIONS:
        os.environ.pop(name, None)
    for stream in (sys.stdout, sys.stderr):
        # A pipe on Windows is in cp1252, which lacks most characters. JSON is printed in ASCII.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Looking for plug-ins reads every installed package's metadata, and one could see keys.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    # Imports and results live to the end, so looking for cycles among them is wasted.
    gc.set_threshold(200_000)
    gc.enable()
    # Before any other, so that it runs after them, and after all threads have ended.
    atexit.register(_skip_teardown)


def work_in(folder: Path | None) -> None:
    """Goes to the folder, and learns the secrets that are to be masked there."""
    if folder:
        os.chdir(folder)
    KNOWN.add_variables(os.environ)
    KNOWN.add_env_files(Path.cwd())


def leave(code: int) -> NoReturn:
    _exit_codes.append(code)
    sys.exit(code)


def _skip_teardown() -> None:
    """Freeing each module and result, one by one, would take a twentieth of a short run."""
    # After a failed write, Python's own way out reports it.
    with contextlib.suppress(OSError, ValueError):
        for code in _exit_codes:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(code)


@contextlib.contextmanager
def enforcing_limits() -> Iterator[None]:
    """Lends `limits.watched` the timer of processor time."""
    if not _has_signals():
        yield
        return
    before = signal.signal(signal.SIGPROF, WATCH.tick), WATCH.set_timer
    WATCH.set_timer = functools.partial(signal.setitimer, signal.ITIMER_PROF)
    try:
        yield
    finally:
        signal.signal(signal.SIGPROF, before[0])
        WATCH.set_timer = before[1]


@contextlib.contextmanager
def exiting_on_signals() -> Iterator[None]:
    """A signal to stop raises `SystemExit`, so that what is open gets closed."""

    def stop(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    with contextlib.ExitStack() as stack:
        for number in _stop_signals():
            stack.callback(signal.signal, number, signal.signal(number, stop))
        yield


def complete(work: Coroutine[Any, Any, T]) -> T:
    """Runs a use case. A signal cancels it, and later ones do not interrupt the cleaning up."""
    import asyncio

    from evalbot.worker import in_own_process

    received: list[int] = []

    def stop(number: int, cancel: Callable[[], object]) -> None:
        if not received:
            cancel()
        received.append(number)

    async def guarded() -> T:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None
        in_own_process.set(True)
        # From the first wait on. Until then files are being read, which no cancelling would stop.
        for number in _stop_signals():
            loop.call_soon(loop.add_signal_handler, number, stop, number, task.cancel)
        return await work

    try:
        with exiting_on_signals():
            return asyncio.run(guarded())
    finally:
        if received:
            raise SystemExit(128 + received[0])


def serve(answers: int, parent: int) -> NoReturn:
    """Is the process of a `worker.WorkerProcess`: does the work that standard input brings."""
    import pickle

    prepare()
    work_in(None)
    os.set_inheritable(answers, False)
    # This is how it is stopped, whatever its caller does about the signal.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    with masking_streams(), enforcing_limits(), exiting_on_signals():
        try:
            work = pickle.load(sys.stdin.buffer)
            threading.Thread(target=_stop_when_orphaned, args=(parent,), daemon=True).start()
            answer = pickle.dumps(complete(work()))
        except Exception as error:
            answer = pickle.dumps(_for_the_caller(error))
        with contextlib.suppress(BrokenPipeError), open(answers, "wb") as file:
            file.write(answer)
    leave(0)


def _stop_when_orphaned(parent: int) -> None:
    """The end of the input does not always tell: a fork of the caller holds that open too."""
    import select

    while os.getppid() == parent:
        if select.select([0], [], [], _ORPHAN_POLL_SECONDS)[0]:
            break
    os.kill(os.getpid(), signal.SIGTERM)


def _for_the_caller(error: Exception) -> Exception:
    """The error with its secrets masked, and without the frames that hold them."""
    import traceback

    for kind in (UsageError, CannotEvaluate, EvalbotError):
        if isinstance(error, kind):
            return kind(masked_answer(str(error)))
    trace = masked_answer("".join(traceback.format_exception(error)))
    return RuntimeError(f"this is a bug in evalbot, not a result; please report it\n{trace}")


def _has_signals() -> bool:
    return sys.platform != "win32" and threading.current_thread() is threading.main_thread()


def _stop_signals() -> list[int]:
    if not _has_signals():
        return []
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    return [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
