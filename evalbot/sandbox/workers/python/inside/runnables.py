"""Runs a LangGraph graph, or an agent of the OpenAI Agents SDK or pydantic-ai, as a function."""

from __future__ import annotations

import functools
import sys
from typing import Any

from ..json_values import is_a, plain
from .values import as_type


class BadArguments(Exception):
    """Its message is the whole story."""


def as_function(found: Any) -> Any:
    """Anything else is returned as it is."""
    if is_a(found, "langgraph.graph.state", "StateGraph"):
        found = found.compile()
    for module, name, run in _RUNNERS:
        if is_a(found, module, name):
            return functools.partial(_with_input, run, found)
    return found


def _with_input(run: Any, agent: Any, /, input: Any = None, **options: Any) -> Any:
    # A conversation passes `messages` and `state`.
    messages = options.pop("messages", None)
    options.pop("state", None)
    if input is None and messages is None:
        raise BadArguments("an agent takes a text, messages or a graph's state in `with.input`")
    return run(agent, messages if input is None else input, options.pop("context", None), options)


async def _graph(graph: Any, given: Any, context: Any, options: dict[str, Any]) -> Any:
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    if isinstance(given, list):
        if "messages" not in graph.channels:
            raise BadArguments("the graph has no `messages`: give its state in `with.input`")
        given = {"messages": given}
    # As LangGraph's server does, so that the context has its defaults and a checkpointer a thread.
    if context is not None or getattr(graph, "context_schema", None):
        options["context"] = context or {}
    config = options.pop("config", {})
    config["configurable"] = {"thread_id": "evalbot", **config.get("configurable", {})}
    state = await graph.ainvoke(given, config, **options)
    if isinstance(state, dict) and isinstance(state.get("messages"), list):
        return {**state, "messages": list(map(_with_text, state["messages"]))}
    return state


def _with_text(message: Any) -> Any:
    """`content` is a text from one provider, and a list of blocks from the next."""
    if not is_a(message, "langchain_core.messages", "BaseMessage"):
        return message
    # A method, before LangChain 1.0.
    text = message.text if isinstance(message.text, str) else message.text()
    return {**plain(message), "text": str(text)}


async def _agents_sdk(agent: Any, given: Any, context: Any, options: dict[str, Any]) -> Any:
    # What stands in the brackets of `Agent[Context](…)`.
    (kind,) = getattr(getattr(agent, "__orig_class__", None), "__args__", (None,))
    runner = sys.modules["agents"].Runner
    return (await runner.run(agent, given, context=as_type(kind, context), **options)).final_output


async def _pydantic_ai(agent: Any, given: Any, context: Any, options: dict[str, Any]) -> Any:
    kind = getattr(agent, "deps_type", None) or getattr(agent, "_deps_type", None)
    options["deps"] = as_type(kind, context)
    if isinstance(given, list):
        *earlier, given = given
        options["message_history"] = await _history(agent, earlier, options["deps"])
        given = given["content"]
    result = await agent.run(given, **options)
    return result.output if hasattr(result, "output") else result.data


async def _history(agent: Any, chat: list[dict[str, Any]], deps: Any) -> list[Any]:
    """An agent that is given a history expects to find its system prompt in it."""
    if not chat:
        return []
    types = sys.modules["pydantic_ai.messages"]
    history = [types.ModelRequest(await agent.system_prompt_parts(deps=deps))]
    for message in chat:
        if message["role"] == "assistant":
            history.append(types.ModelResponse([types.TextPart(message["content"])]))
        else:
            history.append(types.ModelRequest([types.UserPromptPart(message["content"])]))
    return history


_RUNNERS = (
    ("langgraph.pregel", "Pregel", _graph),
    ("agents.agent", "Agent", _agents_sdk),
    ("pydantic_ai.agent", "Agent", _pydantic_ai),
)
