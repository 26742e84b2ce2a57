"""The local back end: a worker is a child process in an empty folder."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from evalbot.errors import CannotEvaluate, Unavailable
from evalbot.sandbox.confinement import kernel_confines, readable_paths
from evalbot.sandbox.programs import ENVIRONMENT, Program, Runtime
from evalbot.sandbox.worker import Worker
from evalbot.spec.step import Language

OLDEST_NODE = 18
# Wherever the flag is advised.
UNCONFINED = (
    "`--sandbox local`, which gives up the sandbox: the code runs as you, "
    "and can reach your files and your network"
)


class LocalRuntime(NamedTuple):
    runtime: Runtime
    executable: str
    # If given, the kernel confines the code to these paths and its scratch folder.
    readable: list[str] | None = None


def find_confined(
    language: Language, environ: Mapping[str, str], root: Path | None
) -> LocalRuntime | None:
    """A runtime that keeps code from the user's files, network and processes, if any. Blocks."""
    if os.name != "posix":
        return None
    if language == "python":
        if kernel_confines():
            return LocalRuntime("python", sys.executable, readable_paths(sys.executable, root))
    elif (node := find_node(environ)) and kernel_confines():
        return LocalRuntime("node", node, readable_paths(node, root))
    elif find_spec("_quickjs"):
        # It gives code no way to reach anything.
        return LocalRuntime("quickjs", sys.executable)
    return None


def find_runtime(language: Language, environ: Mapping[str, str]) -> LocalRuntime:
    """Finds the interpreter for `--sandbox local`. Blocks."""
    if os.name != "posix":
        raise CannotEvaluate("the local sandbox needs Linux or macOS: start Docker, or use WSL")
    if language == "python":
        return LocalRuntime("python", sys.executable)
    if node := find_node(environ):
        return LocalRuntime("node", node)
    if find_spec("_quickjs"):
        return LocalRuntime("quickjs", sys.executable)
    raise CannotEvaluate(f"JavaScript needs Node {OLDEST_NODE} or later, or Docker: install one")


def find_node(environ: Mapping[str, str]) -> str | None:
    """Asks Node where it is, as a version manager's shim fails in an empty environment."""
    if not (node := shutil.which("node", path=environ.get("PATH", ""))):
        return None
    question = [node, "-p", "process.version + ' ' + process.execPath"]
    try:
        answer = subprocess.check_output(
            question, env=environ, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=30
        )
    except (OSError, subprocess.SubprocessError):
        return None
    found = re.search(r"^v(\d+)\S* (.+)$", os.fsdecode(answer), re.MULTILINE)
    return found[2] if found and int(found[1]) >= OLDEST_NODE else None


def _new_folder() -> str:
    """Without links in its path, as the workers compare paths with it."""
    return os.path.realpath(tempfile.mkdtemp(prefix="evalbot-sandbox-"))


class LocalWorker(Worker, asyncio.SubprocessProtocol):
    def __init__(self, new_program: Callable[[list[str]], Program]) -> None:
        """`new_program` is given the scratch folders."""
        super().__init__()
        self._new_program = new_program
        self._program: Program | None = None
        self._folder: str | None = None
        self._process: asyncio.SubprocessTransport | None = None
        self._exited = asyncio.Event()

    async def launch(self) -> None:
        try:
            self._folder = folder = _new_folder()
            self._program = worker = self._new_program([folder])
            # In a session of its own, it misses the terminal's Ctrl-C and can be ended as a group.
            self._process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self, *worker.command, cwd=folder, env=ENVIRONMENT, start_new_session=True
            )
        except OSError as error:
            raise self.start_failure(str(error)) from error
        self.write(worker.setup)

    def write(self, data: bytes) -> None:
        stdin = self._process and self._process.get_pipe_transport(0)
        if isinstance(stdin, asyncio.WriteTransport) and not stdin.is_closing():
            stdin.write(data)

    async def close(self) -> None:
        try:
            if self._process:
                await self._ask_to_end(self._process)
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.get_pid(), signal.SIGKILL)
                await self._exited.wait()
                self._process.close()
        finally:
            if self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)

    async def _ask_to_end(self, process: asyncio.SubprocessTransport) -> None:
        stdin = process.get_pipe_transport(0)
        if self._program and self._program.ends_itself and stdin:
            stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._exited.wait(), 5)

    def start_failure(self, cause: str) -> CannotEvaluate:
        what = self._program.command[0] if self._program else "its worker"
        return Unavailable(f"the local sandbox could not start {what}: {cause}")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self.lines.feed_data(data)
        else:
            self.note_stderr(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.lines.feed_eof()

    def process_exited(self) -> None:
        self._exited.set()
