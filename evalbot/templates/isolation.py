"""Evaluates a fork's templates in a child process that has limits and no secrets.

Checking a template counts too, since Jinja works out constant expressions as it compiles.
"""

import contextlib
import functools
import json
import operator
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import ParamSpec, TypeVar, cast

from evalbot.errors import EvalbotError, StepFailed, Unavailable
from evalbot.interpreter import python_command
from evalbot.values import Json, JsonObject, as_spelt

P = ParamSpec("P")
T = TypeVar("T")

SECONDS = 5
MEMORY_MIB = 1024
OUTPUT_MIB = 16

_SERVE = "from evalbot.templates.isolation_child import serve; serve()"


class _Child:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        # So that a thousand cases of one endless template do not each take the full time.
        self._endless: set[str] = set()

    def ask(self, function: str, source: Json, given: Json) -> JsonObject:
        too_slow = {"failed": f"the template took more than {SECONDS:g} s"}
        if (key := json.dumps([function, source])) in self._endless:
            return too_slow
        process = self._process or self._start()
        assert process.stdin
        assert process.stdout
        timer = threading.Timer(SECONDS, process.kill)
        timer.start()
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(
                as_spelt([function, source, given]).encode(errors="backslashreplace") + b"\n"
            )
            process.stdin.flush()
        line = process.stdout.readline(OUTPUT_MIB * 2**20)
        timer.cancel()
        if line.endswith(b"\n"):
            return dict(json.loads(line))
        self.close()
        if len(line) == OUTPUT_MIB * 2**20:
            return {"failed": f"the template gave more than {OUTPUT_MIB} MiB"}
        if process.returncode > 0:
            return {"failed": f"the template needs more than {MEMORY_MIB} MiB of memory"}
        self._endless.add(key)
        return too_slow

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        self._process = process = subprocess.Popen(
            python_command(_SERVE, "-I"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
        )
        if not (process.stdout and process.stdout.readline()):
            self.close()
            raise Unavailable("a fork's templates need a limited process, and none could start")
        return process


_child: ContextVar[_Child | None] = ContextVar("child", default=None)


@contextlib.contextmanager
def isolated_templates() -> Iterator[None]:
    with contextlib.closing(_Child()) as child, _using(child):
        yield


def trusted_templates() -> contextlib.AbstractContextManager[None]:
    return _using(None)


def isolable(function: Callable[P, T]) -> Callable[P, T]:
    """Lets a function run in the child process.

    For a function of `templates` that takes a template and then its variables or their names.
    """

    @functools.wraps(function)
    def here_or_there(*arguments: P.args, **keywords: P.kwargs) -> T:
        if (child := _child.get()) is None:
            return function(*arguments, **keywords)
        return cast(T, _in_child(child, function.__name__, *arguments, *keywords.values()))

    return here_or_there


@contextlib.contextmanager
def _using(child: _Child | None) -> Iterator[None]:
    token = _child.set(child)
    try:
        yield
    finally:
        _child.reset(token)


def _in_child(child: _Child, function: str, source: Json, given: Json = None) -> Json:
    from evalbot.templates import STEP_NAMES, BadTemplate, MissingField

    if function == "check":
        if "{" not in source:
            return None
        reply = child.ask(function, source, list(STEP_NAMES if given is None else given))
    else:
        known = {name: given[name] for name in (*STEP_NAMES, "expected") if name in given}
        reply = child.ask(function, source, known)
    if "value" in reply:
        return reply["value"]
    error: EvalbotError
    if "missing" in reply:
        place = reply["in"]
        holder = None if place is None else functools.reduce(operator.getitem, place, given)
        error = MissingField(holder, reply["missing"])
    elif function == "check":
        error = BadTemplate(reply["failed"], reply.get("line", 1))
    else:
        error = StepFailed(reply["failed"])
    raise error
