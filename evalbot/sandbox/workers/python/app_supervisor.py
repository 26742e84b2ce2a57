"""Replays one app again and again, and cleans up after it. No code of the app runs here."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from typing import Any

from .app_gateway import Listeners, relay, send
from .app_process import Overflow, Printed, Process, exit_of, kill_group, kill_strays, strays
from .app_scratch import Scratch, put
from .link import encode

Setup = dict[str, Any]


def main(setup: Setup) -> None:
    orders = sys.stdin.buffer
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("evalbot went silent"))
    signal.setitimer(signal.ITIMER_REAL, setup["lease"])
    app = ServedApp(
        setup, Scratch(setup, (json.loads(next(orders)) for _ in range(setup["entries"])))
    )
    replaying = None
    try:
        send("ready")
        for line in orders:
            signal.setitimer(signal.ITIMER_REAL, setup["lease"])
            kind, _, body = line.partition(b" ")
            if kind == b"job":
                app.stopping.clear()
                replaying = threading.Thread(target=app.serve, args=[json.loads(body)], daemon=True)
                replaying.start()
            elif kind in (b"data", b"close", b"counted"):
                app.gateway.obey(kind, json.loads(body))
            elif kind == b"stop":
                app.stopping.set()
    finally:
        app.stopping.set()
        if replaying:
            replaying.join(1)
        app.kill()
        if not setup["contained"]:
            shutil.rmtree(setup["scratch"][0], ignore_errors=True)


class ServedApp:
    def __init__(self, setup: Setup, scratch: Scratch) -> None:
        self.gateway = Listeners(setup)
        self.stopping = threading.Event()
        self._adopt(setup)
        self._scratch = scratch
        # A workspace's files last from one job to the next.
        self._workspace = setup.get("workspace")
        self._process: Process | None = None
        # Set while the process is a zygote: one that has imported, and forks for each replay.
        self._reusable = False
        self._fork: int | None = None
        self._exit: int | None = None
        # What a zygote imports in place of the app, once the app has shown that it must.
        self._libraries: list[str] | None = None
        # What the last replay imported as it ran. None once such an import has had effects.
        self._late: list[str] | None = []
        scratch.restore()

    def serve(self, job: dict[str, Any]) -> None:
        try:
            (self._put if "put" in job else self._replay)(job)
        except BaseException:
            with suppress(OSError):
                traceback.print_exc()
            self.kill()
            os._exit(1)

    def kill(self) -> None:
        for leader in (self._fork, self._process and self._process.child.pid):
            if leader:
                kill_group(leader)

    def _adopt(self, setup: Setup) -> None:
        self._setup = setup
        port = str(self.gateway.port)
        addresses = {name: url.replace("PORT", port) for name, url in setup["addresses"].items()}
        self._env = {**addresses, **setup["env"]}

    def _put(self, job: dict[str, Any]) -> None:
        send("started")
        try:
            send("result", {"value": put(self._setup["workspace"], job["put"])})
        except OSError as error:
            # The file's name may be a hidden check's.
            send("result", {"error": error.strerror or type(error).__name__})
        send("ended", {"exit": 0, "clean": True})

    def _replay(self, job: dict[str, Any]) -> None:
        if "launch" in job:
            self._adopt({**self._setup, **job.pop("launch")})
        self._output, self._exit = Printed(self._setup), None
        send("started" if self._setup["kind"] == "command" else "loading")
        self.gateway.open()
        try:
            (self._call_python if self._setup["kind"] == "python" else self._spawn)(job)
        except Overflow:
            self._reusable = False
            send("overflow")
        except OSError as error:
            self._reusable = False
            send("result", {"cannot": f"the app could not be started: {error}"})
        self.gateway.shut()
        self._pass_footprint_on()
        clean = self._clean_up()
        send("ended", {"exit": exit_of(self._exit), "clean": clean})

    def _pass_footprint_on(self) -> None:
        """evalbot takes one that is missing to mean that the app ran unobserved."""
        with suppress(OSError, KeyError):
            path = self._env["EVALBOT_FOOTPRINT"]
            if os.path.isfile(path) and os.path.getsize(path) < self._setup["max_line"] // 8:
                with open(path, errors="replace") as file:
                    send("footprint", file.read())
            os.unlink(path)

    def _spawn(self, job: dict[str, Any]) -> None:
        # A command has to start in a workspace that an earlier one has filled.
        folder = self._setup["scratch"][-1 if self._workspace else 0]
        with tempfile.TemporaryFile(dir=folder) as stdin:
            stdin.write(job["stdin"].encode(errors="replace"))
            stdin.seek(0)
            self._process = Process(self._setup, {**self._env, **job["env"]}, stdin)
        self._hear(b"result")
        if self._setup["kind"] == "command" and self._exit is not None:
            value = {
                "stdout": self._output.stdout.decode(errors="replace"),
                "stderr": self._output.stderr_end.decode(errors="replace"),
                "exit": exit_of(self._exit),
            }
            if len(line := encode("result", {"value": value})) > self._setup["max_line"]:
                raise Overflow
            relay(line)

    def _call_python(self, job: dict[str, Any]) -> None:
        if self._process and self._process.child.poll() is not None:
            self._close()
        if self._process and self._late:
            self._import_late()
        if not self._process:
            self._process = Process(self._setup, {**self._env, **job["env"]}, subprocess.PIPE)
            self._process.tell(encode("load", {**self._setup["plan"], "only": self._libraries}))
            if not (loaded := self._hear(b"loaded", b"result")).startswith(b"loaded "):
                return
            self._judge_import(json.loads(loaded.partition(b" ")[2]))
        self._process.tell(encode("fork" if self._reusable else "run", job))
        if not self._reusable:
            self._hear(b"result")
        elif exited := self._hear(b"exited"):
            self._exit = int(exited.split()[1])
        else:
            self._reusable = False

    def _import_late(self) -> None:
        """Spares each replay the libraries that an app imports only once it is called."""
        assert self._process
        self._process.tell(encode("import", self._late))
        self._late = []
        loaded = self._hear(b"loaded")
        if not (loaded and self._was_harmless(json.loads(loaded.partition(b" ")[2]))):
            self._late, self._reusable, self._exit = None, False, None
            self._clean_up()

    def _judge_import(self, report: dict[str, Any]) -> None:
        """An import that did more than fill memory has to be done again by each replay."""
        if self._workspace:
            return
        self._reusable = self._was_harmless(report)
        if not self._reusable:
            self._libraries = report["libraries"] if self._libraries is None else []

    def _was_harmless(self, report: dict[str, Any]) -> bool:
        assert self._process
        left_running = self._setup["contained"] and strays(self._process.child.pid)
        had_effects = report["effects"] or left_running or self.gateway.asked
        return not had_effects and self._scratch.is_fresh()

    def _hear(self, *last_words: bytes) -> bytes:
        """Relays messages up to one of these kinds, and returns it; empty if none came."""
        assert self._process
        for lines in self._process.listen(self._output, self.stopping):
            for line in lines:
                kind, _, body = line.partition(b" ")
                if kind in (b"started", b"returned", b"result"):
                    relay(line + b"\n")
                elif kind == b"forked" and body.isdigit():
                    self._fork = int(body)
                elif kind == b"imported" and self._late is not None:
                    with suppress(ValueError):
                        self._late = json.loads(body)
                if kind in last_words:
                    return line
        self._exit = self._process.child.returncode
        return b""

    def _clean_up(self) -> bool:
        if self._fork:
            kill_group(self._fork)
            self._fork = None
        zygote = self._process.child.pid if self._process and self._reusable else None
        try:
            if self._process and not zygote:
                self._close()
            alone = not self._setup["contained"] or kill_strays(zygote)
            if self._process:
                self._process.drain(self._output)
            if not self._workspace:
                self._scratch.restore()
        except (OSError, RecursionError, Overflow):
            return False
        return alone

    def _close(self) -> None:
        assert self._process
        kill_group(self._process.child.pid)
        with suppress(Overflow):
            self._process.drain(self._output)
        self._process.close()
        self._process, self._reusable = None, False
