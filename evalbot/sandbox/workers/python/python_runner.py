"""Runs one Python function body, in a process that was forked for it."""

from __future__ import annotations

import ast
import json
import os
import random
import sys
import tempfile
import threading
import traceback
from collections.abc import KeysView
from contextlib import suppress
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

from .determinism import hold_clock
from .guard import confine
from .json_values import plain
from .link import Link, encode
from .supervisor import Setup, serve

FILENAME = "<step>"
# The first lines of the statements that ran.
_ran: dict[int, int] = {}


class CallFailed(Exception):
    pass


def main(setup: Setup) -> None:
    # Modules in the image's working directory stay importable after the move to scratch.
    sys.path[:] = map(os.path.abspath, sys.path)
    tempfile.tempdir = setup["scratch"][0]
    os.environ.clear()
    os.putenv("TZ", "UTC")  # For the C library alone.
    # Paid once here, the compiler's first use is not paid in every fork.
    _define("return 0", [])
    serve(setup, partial(run, setup))


def run(setup: Setup, request: str, link: Link) -> None:
    job = json.loads(request)
    names = job["variables"]
    if job["absent"] and isinstance(names.get("steps"), dict):
        names["steps"] = _watched(names["steps"], set(job["absent"]), link)
    if job["has_host"]:
        names = {**_host_functions(link), **names}
    if job["now"] is not None:
        hold_clock(lambda: job["now"])
    random.seed(job["seed"])
    if not setup["contained"]:
        confine(setup["scratch"][0], setup["memory"])
    if "confinement" in setup:
        sys.modules["_evalbot.kernel"].confine(**setup["confinement"])
    result = _result_of(job["code"], names)
    with suppress(Exception):
        sys.stdout.flush()
    link.write(encode("ran", list(_ran)) + result)


def _result_of(code: str, names: dict[str, Any]) -> bytes:
    try:
        value = _define(code, list(names))(*names.values())
    except BaseException as error:
        return encode("result", {"error": _describe(error)})
    try:
        return encode("result", {"value": plain(value)})
    except Exception as error:
        return encode("result", {"error": f"the result is not JSON: {_describe(error)}"})


def _define(code: str, parameters: list[str]) -> Any:
    """Grafts the body onto a function, which leaves its strings and line numbers as they are."""
    tree: Any = ast.parse(f"def step({', '.join(parameters)}): pass")
    function = tree.body[0]
    for statement in _counted(ast.parse(code, FILENAME)).body:
        # These two imports are allowed only outside a function.
        if isinstance(statement, ast.ImportFrom) and (
            statement.module == "__future__" or statement.names[0].name == "*"
        ):
            tree.body.insert(-1, statement)
        else:
            function.body.append(statement)
    module = sys.modules["__step__"] = ModuleType("__step__")
    vars(module)["__ran__"] = _ran
    exec(compile(tree, FILENAME, "exec", dont_inherit=True), vars(module))
    return vars(module).pop("step")


def _counted(tree: ast.Module) -> ast.Module:
    """Has each statement note its line, which unlike tracing does not slow a loop down."""
    for node in list(ast.walk(tree)):
        for name, body in ast.iter_fields(node):
            if isinstance(body, list) and body and isinstance(body[0], ast.stmt):
                # A docstring has to stay first.
                is_text = isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant)
                marked = [_mark(node)] if isinstance(node, ast.ExceptHandler) else []
                marked += (part for item in body[is_text:] for part in (_mark(item), item))
                setattr(node, name, body[:is_text] + marked)
    return tree


def _mark(node: ast.stmt | ast.ExceptHandler) -> ast.stmt:
    place = ast.Subscript(ast.Name("__ran__", ast.Load()), ast.Constant(node.lineno), ast.Store())
    mark = ast.Assign([place], ast.Constant(1))
    return ast.fix_missing_locations(ast.copy_location(mark, node))


def _describe(error: BaseException) -> str:
    lines = [
        line
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == FILENAME
    ]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename == FILENAME:
        message, lines = error.msg, [error.lineno or 1]
    elif isinstance(error, MemoryError):
        message = "out of memory: see `sandbox.memory`"
    text = f"{type(error).__name__}: {message[:1000]}" if message else type(error).__name__
    return f"{text} (line {lines[-1]})" if lines else text


def _host_functions(link: Link) -> dict[str, Any]:
    one_at_a_time = threading.Lock()

    def ask(method: str, *args: Any) -> Any:
        with one_at_a_time:
            link.write(encode("call", {"id": 0, "method": method, "args": plain(args)}))
            answer = json.loads(link.next_answer() or "")
        if "error" in answer:
            raise CallFailed(answer["error"])
        return answer["value"]

    def call(name: str, args: Any = None) -> Any:
        return ask("tools.call", name, args)

    def generate(prompt: str, options: Any = None) -> Any:
        return ask("models.generate", prompt, options)

    def score(name: str, value: Any, comment: str | None = None) -> None:
        ask("score", name, value, comment)

    tools, models = SimpleNamespace(call=call), SimpleNamespace(generate=generate)
    return {"tools": tools, "models": models, "score": score}


def _watched(steps: dict[str, Any], absent: set[str], link: Link) -> dict[str, Any]:
    """A dict that reports each absent step as it is asked for, even if the code never ends."""

    def watch(name: str) -> Any:
        def method(self: Any, key: Any, *args: Any) -> Any:
            if key in absent and not dict.__contains__(self, key):
                absent.discard(key)
                link.write(encode("absent", key))
            return getattr(dict, name)(self, key, *args)

        return method

    readers = ("__getitem__", "__contains__", "get", "pop", "setdefault")
    methods = {name: watch(name) for name in readers}
    methods["keys"] = lambda self: KeysView(self)
    methods["copy"] = lambda self: type(self)(self)
    watched: dict[str, Any] = type("dict", (dict,), methods)(steps)
    return watched
