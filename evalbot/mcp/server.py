"""Offers the tools over stdio. A tool's docstring is its description for the agent."""

import asyncio
import functools
import inspect
import threading
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from evalbot import __version__
from evalbot.errors import EvalbotError
from evalbot.mcp.eval_tools import EvalTools
from evalbot.mcp.run_tools import RunTools
from evalbot.privacy.masker import masked_answer
from evalbot.values import JsonObject

INSTRUCTIONS = (
    "Writes and runs evals of this repository's LLM workflows. "
    "Call get_eval_reference before you write one."
)


def server_for(root: Path) -> MCPServer:
    server = MCPServer(
        "evalbot", instructions=INSTRUCTIONS, version=__version__, log_level="WARNING"
    )
    writing = threading.Lock()
    for tools in (EvalTools(root), RunTools(root)):
        for name in (name for name in vars(type(tools)) if not name.startswith("_")):
            reads_only = name.startswith(("get_", "list_"))
            # Two edits of one file, each made from the same old text, would lose one.
            lock = writing if isinstance(tools, EvalTools) and not reads_only else None
            tool = _as_tool(getattr(tools, name), lock)
            server.tool(annotations=ToolAnnotations(read_only_hint=reads_only))(tool)
    return server


def _as_tool(method: Callable[..., Any], lock: "threading.Lock | None") -> Any:
    def locked(arguments: JsonObject) -> Any:
        with lock or threading.Lock():
            return method(**arguments)

    @functools.wraps(method)
    async def tool(**arguments: Any) -> JsonObject:
        try:
            if inspect.iscoroutinefunction(method):
                answer: JsonObject = await _cancelled_once(method(**arguments))
            else:
                answer = await asyncio.to_thread(locked, arguments)
            return masked_answer(answer)
        except EvalbotError as error:
            raise ToolError(masked_answer(str(error))) from None

    return tool


async def _cancelled_once(work: Coroutine[Any, Any, JsonObject]) -> JsonObject:
    """The server cancels a call again at every wait, which would cut its cleaning up short."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    finally:
        task.cancel()
