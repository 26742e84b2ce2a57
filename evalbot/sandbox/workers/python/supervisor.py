"""Forks a runner for each job, relays its messages, and cleans up after it."""

from __future__ import annotations

import codecs
import gc
import os
import select
import shutil
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from .link import LineReader, Link, encode, write_all

Setup = dict[str, Any]
Runner = Callable[[str, Link], None]

_SIGNAL_NAMES = {-number: number.name for number in signal.Signals}


def serve(setup: Setup, runner: Runner) -> None:
    os.chdir(setup["scratch"][0])
    # As an exception, the end of the lease interrupts even a write that nobody reads.
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("evalbot went silent"))
    gc.freeze()
    orders = LineReader(0)
    child: Child | None = None
    try:
        signal.setitimer(signal.ITIMER_REAL, setup["lease"])
        write_all(1, encode("ready"))
        while True:
            if child and not child.relay_until_readable(orders.fd):
                child.finish()
                child = None
                continue
            lines = orders.read()
            signal.setitimer(signal.ITIMER_REAL, setup["lease"])
            for line in lines:
                if line.startswith(b"job "):
                    child = Child(setup, runner, line[4:])
                elif child and line.startswith(b"answer "):
                    child.unsent += line + b"\n"
                elif child and line.startswith(b"stop "):
                    child.kill()
    except (EOFError, BrokenPipeError):
        pass
    finally:
        if child:
            child.kill()
        if not setup["contained"]:
            shutil.rmtree(setup["scratch"][0], ignore_errors=True)


class Child:
    def __init__(self, setup: Setup, runner: Runner, job: bytes) -> None:
        self._setup = setup
        incoming, self._answers = os.pipe()
        messages, outgoing = os.pipe()
        self._logs, output = os.pipe()
        self._pid = os.fork()
        if not self._pid:
            for fd in (self._answers, messages, self._logs):
                os.close(fd)
            _become_runner(runner, job, Link(incoming, outgoing), output)
        for fd in (incoming, outgoing, output):
            os.close(fd)
        os.set_blocking(self._answers, False)
        self._messages = LineReader(messages)
        self._sources = [self._logs, messages]
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._logged = 0
        self._status: int | None = None
        self.unsent = bytearray()

    def relay_until_readable(self, fd: int) -> bool:
        """Returns False once the job is over."""
        while True:
            # A process that the code started may hold the pipes open after the runner is gone.
            gone = self._reap(os.WNOHANG)
            sinks = [self._answers] if self.unsent else []
            readable, writable, _ = select.select([fd, *self._sources], sinks, [], 0.1)
            if writable:
                with suppress(BrokenPipeError, BlockingIOError):
                    del self.unsent[: os.write(self._answers, self.unsent)]
            if self._logs in readable:
                self._relay_logs()
            over = not self._relay_messages() if self._messages.fd in readable else gone
            if over or fd in readable:
                return not over

    def kill(self) -> None:
        if self._status is None:
            os.kill(self._pid, signal.SIGKILL)
        if self._setup["contained"]:
            with suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)

    def finish(self) -> None:
        self.kill()
        self._reap(0)
        while self._logs in self._sources and select.select([self._logs], [], [], 0)[0]:
            self._relay_logs()
        for fd in (self._answers, self._messages.fd, self._logs):
            os.close(fd)
        code = os.waitstatus_to_exitcode(self._status or 0)
        clean = all(map(_empty, self._setup["scratch"]))
        write_all(1, encode("ended", {"exit": _SIGNAL_NAMES.get(code, code), "clean": clean}))

    def _reap(self, options: int) -> bool:
        if self._status is None:
            pid, status = os.waitpid(self._pid, options)
            self._status = status if pid else None
        return self._status is not None

    def _relay_logs(self) -> None:
        chunk = os.read(self._logs, 2**16)
        if not chunk:
            self._sources.remove(self._logs)
        elif self._logged <= self._setup["max_log"]:
            text = self._decoder.decode(chunk)
            self._logged += len(text)
            write_all(1, encode("log", text))

    def _relay_messages(self) -> bool:
        try:
            lines = self._messages.read()
        except EOFError:
            return False
        if max(map(len, [self._messages.unfinished, *lines])) > self._setup["max_line"]:
            write_all(1, encode("overflow"))
            return False
        for line in lines:
            if not line.startswith(b"ended"):
                write_all(1, line + b"\n")
            if line.startswith(b"result "):
                return False
        return True


def _become_runner(runner: Runner, job: bytes, link: Link, output: int) -> NoReturn:
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        link.write(encode("started"))
        runner(job.decode(), link)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _empty(folder: str) -> bool:
    try:
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry.path)
            else:
                os.unlink(entry.path)
    except (OSError, RecursionError):
        return False
    return True
