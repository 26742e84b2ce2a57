"""Intercepts tool calls in LangChain, the OpenAI Agents SDK and pydantic-ai."""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Callable
from typing import Any

from . import imports
from .tools import Call, caught, give_up, visible


def watch() -> None:
    adapters = {
        "langchain_core.tools.base": _langchain,
        "agents.tool": _agents_sdk,
        "pydantic_ai.tools": lambda module: _note_names(module.Tool),
        "pydantic_ai.toolsets.function": _pydantic_ai,
    }
    for name, adapter in adapters.items():
        imports.after(name, functools.partial(_adapt, adapter))


def _adapt(adapter: Callable[[Any], None], module: Any) -> None:
    try:
        adapter(module)
    except AttributeError as error:
        # An app may have a package of its own called `agents`.
        if not imports.is_own(module.__file__):
            give_up(f"tool calls cannot be intercepted in this version of the framework: {error}")


def _note_names(tool_class: Any) -> None:
    construct = tool_class.__init__

    @functools.wraps(construct)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        construct(self, *args, **kwargs)
        visible.add(self.name)

    tool_class.__init__ = __init__


def _langchain(module: Any) -> None:
    """Both methods, since an async agent sends a sync tool through `run`."""
    real_run, real_arun = module.BaseTool.run, module.BaseTool.arun

    def call_of(tool: Any, tool_input: Any, options: dict[str, Any]) -> Call:
        if isinstance(tool_input, dict):
            # The rest is injected by the framework: a graph's whole state, for one.
            drop_injected = getattr(tool, "_filter_injected_args", dict)
            args = drop_injected(tool_input)
        else:
            args = {next(iter(tool.args), "input"): tool_input}
        return Call(tool.name, args, options.get("tool_call_id"))

    def held(tool: Any, call: Call, options: dict[str, Any]) -> Any:
        if (call_id := options.get("tool_call_id")) is None:
            return call.answer
        status = "success" if call.error is None else "error"
        return module.ToolMessage(call.text, tool_call_id=call_id, name=tool.name, status=status)

    @functools.wraps(real_run)
    def run(self: Any, tool_input: Any, *args: Any, **options: Any) -> Any:
        if (call := call_of(self, tool_input, options)).held:
            return held(self, call, options)
        return call.run(lambda: real_run(self, tool_input, *args, **options))

    @functools.wraps(real_arun)
    async def arun(self: Any, tool_input: Any, *args: Any, **options: Any) -> Any:
        if (call := call_of(self, tool_input, options)).held:
            return held(self, call, options)
        return await call.run_async(lambda: real_arun(self, tool_input, *args, **options))

    module.BaseTool.run, module.BaseTool.arun = run, arun
    _note_names(module.BaseTool)
    _note_errors(module, "_handle_tool_error")


def _note_errors(module: Any, handler: str) -> None:
    """`handler` is the framework's function that words a tool's exception for the model."""
    if not (real := getattr(module, handler, None)):
        return

    @functools.wraps(real)
    def handle(*args: Any, **options: Any) -> Any:
        for value in (*args, *options.values()):
            if isinstance(value, Exception):
                caught(value)
        return real(*args, **options)

    setattr(module, handler, handle)


def _agents_sdk(module: Any) -> None:
    """Each tool holds its own invoker, and every copy of a tool goes through `__post_init__`."""
    finish = module.FunctionTool.__post_init__

    def __post_init__(self: Any) -> None:
        if isinstance(self.on_invoke_tool, _Invoker):
            self.on_invoke_tool = self.on_invoke_tool.__wrapped__
        finish(self)
        self.on_invoke_tool = _Invoker(self, self.on_invoke_tool)
        visible.add(self.name)

    module.FunctionTool.__post_init__ = __post_init__
    _note_errors(module, "maybe_invoke_function_tool_failure_error_function")


class _Invoker:
    def __init__(self, tool: Any, invoker: Any) -> None:
        self._tool = tool
        self.__wrapped__ = invoker

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("__wrapped__"), name)

    async def __call__(self, context: Any, arguments: str) -> Any:
        try:
            args = json.loads(arguments or "{}")
        except ValueError:
            args = arguments
        call = Call(self._tool.name, args, getattr(context, "tool_call_id", None))
        if not call.held:
            return await call.run_async(lambda: self.__wrapped__(context, arguments))
        is_typed = getattr(self._tool, "output_json_schema", None) and call.error is None
        return call.answer if is_typed else call.text


def _pydantic_ai(module: Any) -> None:
    real = module.FunctionToolset.call_tool

    @functools.wraps(real)
    async def call_tool(self: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
        call = Call(name, tool_args, ctx.tool_call_id)
        if not call.held:
            return await call.run_async(lambda: real(self, name, tool_args, ctx, tool))
        if call.error is None:
            return call.answer
        errors = sys.modules["pydantic_ai.exceptions"]
        raise getattr(errors, "ToolFailed", errors.ModelRetry)(call.error)

    module.FunctionToolset.call_tool = call_tool
