"""Imports the app once, and forks for each replay.

From the supervisor:  load, then `fork` for each replay, or one `run` that uses the process up.
                      `import` names libraries that an earlier replay imported as it ran.
To the supervisor:    loaded, forked, started, returned, imported, result, exited.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import random
import sys
import threading
from collections.abc import Container
from contextlib import suppress
from types import FrameType
from typing import Any, NoReturn

from ..json_values import plain
from ..link import encode, write_all
from . import footprint, imports, patches, startup, target, tools

# What the model SDKs leave to their first request, when every fork would pay for it.
_LAZY_IMPORTS = {
    "openai": ("openai.resources",),
    "anthropic": ("anthropic.resources",),
    "httpx": ("httpcore",),
    "httpx2": ("httpcore2",),
    "anyio": ("anyio._backends._asyncio",),
}


class Zygote:
    def __init__(self) -> None:
        self._outgoing = int(sys.argv.pop())
        os.set_inheritable(self._outgoing, False)
        self._orders = os.fdopen(os.dup(0), "rb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._plan = json.loads(self._orders.readline().partition(b" ")[2])
        self._function: Any = None
        self._read_the_clock = False

    def serve(self) -> NoReturn:
        sys.path[:1] = self._plan["roots"]
        sys.argv[0] = self._plan["file"] or self._plan["module"]
        self._warm_up()
        self._folder = os.getcwd()
        gc.freeze()
        for line in self._orders:
            kind, _, job = line.partition(b" ")
            if kind == b"import":
                self._import_late(json.loads(job))
                continue
            if kind == b"run" or not (pid := os.fork()):
                self._replay(json.loads(job), forked=kind == b"fork")
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            # The line break ends whatever a fork that was killed had half written.
            write_all(self._outgoing, b"\n" + encode("exited", code))
        os._exit(0)

    def _warm_up(self) -> None:
        self._files = len(os.listdir("/dev/fd"))
        startup.clock.on_read = self._note_clock
        if self._plan["only"] is None:
            self._load()
        _import_quietly(self._plan["only"] or ())
        for package, lazy in _LAZY_IMPORTS.items():
            _import_quietly(lazy if package in sys.modules else ())
        startup.clock.on_read = None
        self._report_import(self._read_the_clock)

    def _import_late(self, names: list[str]) -> None:
        """No replay may be able to tell that these were imported before it asked."""
        before = _own_modules(), random.getstate()
        _import_quietly(names)
        self._report_import(before != (_own_modules(), random.getstate()))
        gc.freeze()

    def _report_import(self, had_effects: bool) -> None:
        _flush()
        gc.collect()
        # None of these survives a fork as each replay's own.
        holds_more = len(os.listdir("/dev/fd")) > self._files or threading.active_count() > 1
        effects = had_effects or holds_more or _has_children()
        self._send("loaded", {"effects": effects, "libraries": _libraries()})

    def _note_clock(self) -> None:
        """Libraries read it as they are imported too, but not to any effect on the app."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        self._read_the_clock |= bool(frame and imports.is_own(frame.f_code.co_filename))

    def _load(self) -> None:
        self._pid = os.getpid()
        startup.seed(0)
        try:
            self._function = target.load(self._plan)
        except BaseException as error:
            self._finish(target.failure(error))

    def _replay(self, job: dict[str, Any], forked: bool) -> NoReturn:
        self._orders.close()
        self._pid = os.getpid()
        if forked:
            os.setpgid(0, 0)
            self._send("forked", self._pid)
        footprint.begin_replay()
        os.environ.update(job["env"])
        startup.clock.now = float(job["env"].get("EVALBOT_NOW", 0))
        # An earlier replay may have removed the folder, which was then made again.
        os.chdir(self._folder)
        known, setting = set(sys.modules), _setting()
        if self._function is None:
            self._load()
        startup.seed(int(job["env"]["EVALBOT_SEED"]))
        self._send("started")
        try:
            target.call(self._function, job["arguments"], self._take)
        except BaseException as error:
            self._finish(target.failure(error))
        # A library may read its setting as it is imported, and the zygote has only the first.
        if forked and os.getpid() == self._pid and _setting() == setting:
            self._send("imported", _libraries(known))
        self._finish(self._result)

    def _take(self, value: Any) -> None:
        try:
            self._result = {"value": plain(value)}
        except Exception as error:
            self._result = {"error": f"the result is not JSON: {str(error)[:1000]}"}
        if os.getpid() == self._pid:
            self._send("returned")

    def _finish(self, result: dict[str, Any]) -> NoReturn:
        try:
            _flush()
            # A process that the app forked may come back this way too.
            if os.getpid() == self._pid:
                footprint.begin_replay()  # Its import may have failed.
                patches.note_unimported()
                tools.announce()
                self._send("result", result)
        finally:
            os._exit(0)

    def _send(self, kind: str, body: Any = None) -> None:
        write_all(self._outgoing, encode(kind, body))


def _import_quietly(names: Any) -> None:
    for name in names:
        with suppress(Exception):
            importlib.import_module(name)


def _libraries(known: Container[str] = ()) -> list[str]:
    return [spec.name for spec in _files_imported(known) if not imports.is_own(spec.origin)]


def _own_modules() -> list[str]:
    return [spec.name for spec in _files_imported() if imports.is_own(spec.origin)]


def _files_imported(known: Container[str] = ()) -> list[Any]:
    modules = [module for name, module in list(sys.modules.items()) if name not in known]
    specs = (vars(module).get("__spec__") for module in modules if hasattr(module, "__dict__"))
    return [spec for spec in specs if getattr(spec, "has_location", False)]


def _setting() -> object:
    return dict(os.environ), list(sys.path), os.stat(".").st_ino


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
