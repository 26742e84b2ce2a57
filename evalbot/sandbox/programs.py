"""The programs in `workers/`, as a command and a line of setup. Nothing is installed for them."""

import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

from evalbot.sandbox.wire import MAX_LINE_BYTES, MAX_LOG_CHARS

Runtime = Literal["node", "python", "quickjs"]

# Read by the runtimes as they start. The code sees none of it.
ENVIRONMENT = {"TZ": "UTC", "LC_ALL": "C.UTF-8", "PYTHONHASHSEED": "0"}
# A worker that hears nothing for this long ends itself, in case its input never closes.
LEASE_SECONDS = 120.0

_PRELUDE = ("determinism", "clone", "timers", "globals", "job")
# In import order. The last one is the runner.
_MODULES = {
    "python": ("link", "supervisor", "determinism", "guard", "python_runner"),
    "quickjs": ("link", "supervisor", "quickjs_runner"),
}


@dataclass(frozen=True)
class Program:
    command: list[str]
    setup: bytes


def program(
    runtime: Runtime, executable: str, *, scratch: list[str], memory: int, contained: bool
) -> Program:
    """Code works in the first `scratch` folder, and all of them are emptied after each job.

    A `contained` worker is alone in its container, and kills every other process that it sees.
    """
    setup: dict[str, object] = {
        "scratch": scratch,
        "memory": memory,
        "contained": contained,
        "lease": LEASE_SECONDS,
        "max_line": MAX_LINE_BYTES,
        "max_log": MAX_LOG_CHARS,
    }
    if runtime != "python":
        parts = "".join(_source(f"javascript/{name}.js") for name in _PRELUDE)
        setup["prelude"] = f'(function (engine) {{ "use strict";\n{parts}\nreturn control; }})'
    if runtime == "node":
        command = [executable, "-e", _source("javascript/supervisor.js")]
        setup["runner"] = _source("javascript/runner.js")
    else:
        command = [executable, "-Bsu", "-Xutf8", "-c", _source("python/boot.py")]
        setup["modules"] = {name: _source(f"python/{name}.py") for name in _MODULES[runtime]}
    return Program(command, json.dumps(setup).encode() + b"\n")


def _source(path: str) -> str:
    return files("evalbot.sandbox").joinpath(f"workers/{path}").read_text(encoding="utf-8")
