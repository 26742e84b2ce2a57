"""Intercepts the functions that tools name in `patch`."""

from __future__ import annotations

import functools
import sys
from types import CodeType, FunctionType
from typing import Any

from . import imports
from .tools import Call, give_up, visible
from .values import as_annotated

_TRAMPOLINE = """
def outer({cells}):
    {kind} inner(*_args, **_kwargs):
        lambda: ({cells})
        intercept = "intercept"
        return {wait} intercept(_args, _kwargs)
"""
_tools: set[str] = set()
_intercepted: set[tuple[str, FunctionType]] = set()


def watch(patches: list[tuple[str, str, list[str]]]) -> None:
    """Each is a tool, its `patch`, and where the repository defines that function."""
    for tool, target, definitions in patches:
        module, _, name = target.partition(":")
        if not (definitions or module in sys.modules or imports.locate(module)):
            where = "is neither in the repository nor installed"
            give_up(f"the `patch` of `{tool}` is gone: `{target}` {where}")
        _tools.add(tool)
        imports.after(module, functools.partial(_patch, tool, name))
        for definition in definitions:
            path, _, name = definition.rpartition(":")
            imports.after(f"{imports.APP}/{path}", functools.partial(_patch, tool, name))


def note_unimported() -> None:
    """A function whose module was never imported is known not to have been called."""
    visible.update(_tools)


def _patch(tool: str, name: str, module: Any) -> None:
    found = module
    for part in name.split("."):
        found = getattr(found, part, None)
    functions = _functions_in(found)
    if not functions:
        give_up(f"the `patch` of `{tool}`: `{module.__name__}` has no Python function `{name}`")
    for function in functions:
        if (tool, function) not in _intercepted:
            _intercepted.add((tool, function))
            _intercept(tool, function)
    visible.add(tool)


def _functions_in(found: Any) -> set[FunctionType]:
    """Looks into a bound method, a cache or a framework's tool."""
    if found is None or isinstance(found, FunctionType):
        return {found} if found else set()
    holders = ("__func__", "__wrapped__", "func", "coroutine", "function")
    return {inner for name in holders for inner in _functions_in(getattr(found, name, None))}


def _intercept(tool: str, function: Any) -> None:
    """Changes the function itself, so that it makes no difference who already holds it."""
    import inspect

    real: Any = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    real.__kwdefaults__, real.__annotations__ = function.__kwdefaults__, function.__annotations__
    vars(real).update(vars(function))
    signature = inspect.signature(real)

    def intercept(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = Call(tool, _named(signature, args, kwargs))
        return answer_of(call) if call.held else call.run(lambda: real(*args, **kwargs))

    async def intercept_async(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = Call(tool, _named(signature, args, kwargs))
        return answer_of(call) if call.held else await call.run_async(lambda: real(*args, **kwargs))

    def answer_of(call: Call) -> Any:
        answer = call.answer
        try:
            return as_annotated(real, {"return": answer})["return"]
        except (TypeError, ValueError):  # The default answer fits no model of the app's.
            return answer

    is_async = inspect.iscoroutinefunction(inspect.unwrap(real)) or inspect.iscoroutinefunction(
        real
    )
    function.__code__ = _trampoline(real.__code__, intercept_async if is_async else intercept)
    function.__wrapped__ = real


def _trampoline(original: CodeType, intercept: Any) -> CodeType:
    """Code that calls `intercept`, with as many free variables as the function has cells."""
    import inspect

    is_async = inspect.iscoroutinefunction(intercept)
    source = _TRAMPOLINE.format(
        cells="".join(f"{name}," for name in original.co_freevars),
        kind="async def" if is_async else "def",
        wait="await" if is_async else "",
    )
    code = compile(source, "<evalbot patch>", "exec")
    for _ in ("outer", "inner"):
        code = next(item for item in code.co_consts if isinstance(item, CodeType))
    constants = tuple(intercept if item == "intercept" else item for item in code.co_consts)
    return code.replace(co_consts=constants, co_name=original.co_name)


def _named(signature: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Raises the TypeError that the real function would."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        if signature.parameters[name].kind.name == "VAR_KEYWORD":
            named.update(value)
        elif name not in ("self", "cls"):
            named[name] = value
    return named
