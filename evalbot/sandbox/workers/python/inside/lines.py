"""Tells which lines of the app's own files run, and whether during an import."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

MONITORING: Any = getattr(sys, "monitoring", None)
# Python reserves 0 to 2 and 5, for debuggers, coverage and profilers.
_TOOL = 4

_note: Callable[..., None]
# By `co_filename`, the path from the app's top.
_paths: dict[str, str] = {}
# Code with lines that were heard of during an import, and may run again after it.
_spent: list[CodeType] = []
_imports_open = 0


def start(note: Callable[..., None]) -> None:
    global _note
    _note = note
    if MONITORING:
        MONITORING.use_tool_id(_TOOL, "evalbot")
        MONITORING.register_callback(_TOOL, MONITORING.events.LINE, _on_line)
        MONITORING.register_callback(_TOOL, MONITORING.events.PY_RETURN, _after_import)
    else:
        import threading

        threading.settrace(_on_call)
        sys.settrace(_on_call)


def follow(module: CodeType, path: str) -> None:
    """Of a file that is about to run. No library is monitored, so none is slowed."""
    _paths[module.co_filename] = path
    for code in _all_code(module) if MONITORING else ():
        at_end = MONITORING.events.PY_RETURN if code is module else 0
        MONITORING.set_local_events(_TOOL, code, MONITORING.events.LINE | at_end)


def _all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_code(constant)


def _on_line(code: CodeType, line: int) -> Any:
    frame: FrameType | None = sys._getframe(1)
    while frame and not _is_import(frame):
        frame = frame.f_back
    if frame and code.co_name != "<module>":
        _spent.append(code)
    _note("import_lines" if frame else "lines", _paths[code.co_filename], line)
    return MONITORING.DISABLE


def _is_import(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"


def _after_import(*_: Any) -> None:
    while _spent:
        MONITORING.set_local_events(_TOOL, code := _spent.pop(), 0)
        MONITORING.set_local_events(_TOOL, code, MONITORING.events.LINE)


def _on_call(frame: FrameType, event: str, arg: Any) -> Any:
    """Before Python 3.12, every call of every function comes by here."""
    global _imports_open
    if frame.f_code.co_filename not in _paths:
        return None
    _imports_open += _is_import(frame)
    return _on_step


def _on_step(frame: FrameType, event: str, arg: Any) -> Any:
    global _imports_open
    if event == "line":
        kind = "import_lines" if _imports_open else "lines"
        _note(kind, _paths[frame.f_code.co_filename], frame.f_lineno)
    elif event == "return":
        _imports_open -= _is_import(frame)
    return _on_step
