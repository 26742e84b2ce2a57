"""The programs in `workers/`, as a command and a line of setup. Nothing is installed for them."""

import json
import os
import sys
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

from evalbot.sandbox.wire import MAX_LINE_BYTES, MAX_LOG_CHARS

Runtime = Literal["node", "python", "quickjs"]

# Read by the runtimes as they start. Inline code sees none of it.
ENVIRONMENT = {"TZ": "UTC", "LC_ALL": "C.UTF-8", "PYTHONHASHSEED": "0"}
# A worker that hears nothing for this long ends itself, in case its input never closes.
LEASE_SECONDS = 120.0
CONTAINER_SCRATCH = ["/tmp", "/dev/shm"]

_PRELUDE = ("json", "determinism", "clone", "timers", "globals", "job")
# In import order. The last one is the runner.
_MODULES = {
    "python": ("link", "supervisor", "determinism", "guard", "json_values", "python_runner"),
    "quickjs": ("link", "supervisor", "quickjs_runner"),
}


@dataclass(frozen=True)
class Program:
    command: list[str]
    setup: bytes
    # Whether it starts processes outside its own group, which only it can end.
    ends_itself: bool = False


def program(
    runtime: Runtime,
    executable: str,
    scratch: list[str],
    *,
    memory: int,
    contained: bool,
    readable: list[str] | None = None,
) -> Program:
    """The worker for inline code. With `readable`, the kernel confines the code to those paths."""
    writable = [*scratch, os.devnull]
    setup = common_setup(scratch, contained) | {"memory": memory}
    if runtime != "python":
        parts = javascript(*_PRELUDE)
        setup["prelude"] = f'(function (engine) {{ "use strict";\n{parts}\nreturn control; }})'
    if runtime == "node":
        command = [executable, "-e", javascript("lines", "supervisor")]
        setup["runner"] = javascript("runner")
        setup["launcher"] = confining_command(readable, writable) if readable else []
    else:
        command = [executable, "-Bsu", "-Xutf8", "-c", python("boot")]
        modules = _MODULES[runtime]
        if readable:
            modules = ("kernel", *modules)
            setup["confinement"] = {"readable": readable, "writable": writable}
        setup["modules"] = {name: python(name) for name in modules}
    return Program(command, line_of(setup))


def confining_command(readable: list[str], writable: list[str]) -> list[str]:
    """Has the kernel confine the command that is appended to it."""
    paths = json.dumps({"readable": readable, "writable": writable})
    return [sys.executable, "-IBS", "-Xutf8", "-c", python("kernel"), paths]


def common_setup(scratch: list[str], contained: bool) -> dict[str, object]:
    """The setup that every worker gets.

    Code works in the first `scratch` folder, and all of them are reset after each job. A
    `contained` worker is alone in its container, and kills every other process that it sees.
    """
    return {
        "scratch": scratch,
        "contained": contained,
        "lease": LEASE_SECONDS,
        "max_line": MAX_LINE_BYTES,
        "max_log": MAX_LOG_CHARS,
    }


def line_of(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def javascript(*names: str) -> str:
    return "".join(_source(f"javascript/{name}.js") for name in names)


def python(name: str) -> str:
    return _source(f"python/{name}.py")


def _source(path: str) -> str:
    return files("evalbot.sandbox").joinpath(f"workers/{path}").read_text(encoding="utf-8")
