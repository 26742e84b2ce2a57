"""Offers the tools over stdio. A tool's docstring is its description for the agent."""

import functools
import inspect
from collections.abc import Callable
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
    for tools in (EvalTools(root), RunTools(root)):
        for name in (name for name in vars(type(tools)) if not name.startswith("_")):
            reads_only = name.startswith(("get_", "list_"))
            tool = _as_tool(getattr(tools, name))
            server.tool(annotations=ToolAnnotations(read_only_hint=reads_only))(tool)
    return server


def _as_tool(method: Callable[..., Any]) -> Any:
    """A tool that only reads or writes files runs on the main thread, one at a time.

    Limits hold there, and two edits of one file cannot start from the same old text.
    """

    @functools.wraps(method)
    async def tool(**arguments: Any) -> JsonObject:
        try:
            result = method(**arguments)
            answer: JsonObject = await result if inspect.isawaitable(result) else result
            return masked_answer(answer)
        except EvalbotError as error:
            raise ToolError(masked_answer(str(error))) from None

    return tool
