"""A process of the app: what it prints, what it reports, and ending all that it started."""

from __future__ import annotations

import codecs
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .app_gateway import send
from .link import LineReader, write_all

_SIGNAL_NAMES = {-number: number.name for number in signal.Signals}
_TICK_SECONDS = 0.02


class Overflow(Exception):
    pass


def exit_of(code: int | None) -> object:
    return _SIGNAL_NAMES.get(code or 0, code)


class Printed:
    """What one replay prints. All of it is log, but for a command's standard output."""

    def __init__(self, setup: dict[str, Any]) -> None:
        self.stdout = bytearray()
        self.stderr_end = b""
        self._setup = setup
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._logged = 0

    def take(self, chunk: bytes, is_stdout: bool) -> None:
        if is_stdout and self._setup["kind"] == "command":
            self.stdout += chunk
            if len(self.stdout) > self._setup["max_line"]:
                raise Overflow
            return
        self.stderr_end = (self.stderr_end + chunk)[-self._setup["tail"] :]
        if self._logged <= self._setup["max_log"]:
            text = self._decoder.decode(chunk)
            self._logged += len(text)
            send("log", text)


class Process:
    def __init__(self, setup: dict[str, Any], env: dict[str, str], stdin: Any) -> None:
        self._max_line = setup["max_line"]
        (messages, outgoing), (self._stdout, out), (stderr, err) = os.pipe(), os.pipe(), os.pipe()
        self._messages = LineReader(messages)
        self._pipes = [messages, self._stdout, stderr]
        self._open = list(self._pipes)
        reports = [] if setup["kind"] == "command" else [outgoing]
        self.child = subprocess.Popen(
            [*setup["command"], *map(str, reports)],
            cwd=setup["cwd"],
            env=env,
            stdin=stdin,
            stdout=out,
            stderr=err,
            pass_fds=reports,
            start_new_session=True,
        )
        for fd in (outgoing, out, err):
            os.close(fd)

    def tell(self, line: bytes) -> None:
        assert self.child.stdin
        with suppress(BrokenPipeError):
            write_all(self.child.stdin.fileno(), line)

    def listen(self, output: Printed, stopping: threading.Event) -> Iterator[list[bytes]]:
        """Yields its messages as they come, until it ends or is to be stopped."""
        # A process that it started may hold the pipes open after it is gone.
        while not stopping.is_set() and self.child.poll() is None:
            yield self._read(output, _TICK_SECONDS if self._open else 0.001) or []
        yield self.drain(output)

    def drain(self, output: Printed) -> list[bytes]:
        """What the pipes hold now. A writer that is still there cannot keep this going."""
        lines = []
        for _ in range(32):
            if (more := self._read(output, 0)) is None:
                break
            lines += more
        return lines

    def close(self) -> None:
        kill_group(self.child.pid)
        self.child.wait()
        for fd in self._pipes:
            os.close(fd)
        if self.child.stdin:
            self.child.stdin.close()

    def _read(self, output: Printed, timeout: float) -> list[bytes] | None:
        readable = select.select(self._open, [], [], timeout)[0]
        lines = []
        for fd in readable:
            if fd == self._messages.fd:
                try:
                    lines = self._messages.read()
                except EOFError:
                    self._open.remove(fd)
            elif chunk := os.read(fd, 2**16):
                output.take(chunk, fd == self._stdout)
            else:
                self._open.remove(fd)
        if max(map(len, [self._messages.unfinished, *lines])) > self._max_line:
            raise Overflow
        return lines if readable else None


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def strays(spared: int | None) -> list[int]:
    """Only for a worker that is alone in its container."""
    everyone = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in everyone if pid not in (1, os.getpid(), spared)]


def kill_strays(spared: int | None) -> bool:
    """Returns whether they are all gone."""
    deadline = time.monotonic() + 5
    while strays(spared) and time.monotonic() < deadline:
        # Stopped first, they cannot fork faster than they are killed.
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGSTOP)
        for pid in strays(spared):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if spared:
            os.kill(spared, signal.SIGCONT)
        time.sleep(0.002)
    return not strays(spared)
