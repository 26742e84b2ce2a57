"""The loop in which a model calls tools until it has an answer."""

from msgspec.structs import replace

from evalbot.errors import LimitReached
from evalbot.models.conversation import (
    Message,
    OfferedTool,
    Reply,
    Request,
    ToolAnswer,
    ToolRequest,
)
from evalbot.replay.broker import Broker, ToolFailed
from evalbot.replay.context import Replay
from evalbot.replay.llm import ask
from evalbot.spec.step import Prompt
from evalbot.spec.tools import all_tools
from evalbot.values import to_text
from evalbot.wording import plural


async def converse(
    prompt: Prompt, request: Request, messages: list[Message], replay: Replay
) -> Reply:
    """Answers the last of `messages`, and adds what is said on the way to them."""
    turns = prompt.max_turns or 1
    known = all_tools(replay.project.settings)
    tools = [
        OfferedTool(name, known[name].description, known[name].parameters)
        for name in dict.fromkeys(prompt.tools)
    ]
    for _ in range(turns):
        reply = await ask(replace(request, messages=[*messages], tools=tools), replay)
        messages.append(reply)
        if not reply.tool_requests and reply.stop != "paused":
            return reply
        # One at a time, so that a list of stubs is used in the order that the model wrote.
        if answers := [await _answer(wanted, replay.broker) for wanted in reply.tool_requests]:
            messages.append(tuple(answers))
    raise LimitReached(f"the agent had not finished after {plural(turns, 'turn')}")


async def _answer(wanted: ToolRequest, broker: Broker) -> ToolAnswer:
    if wanted.problem:
        broker.refuse(wanted.name, wanted.args, wanted.problem)
        return ToolAnswer(wanted.id, f"Error: {wanted.problem}", failed=True)
    try:
        return ToolAnswer(wanted.id, to_text(await broker.call(wanted.name, wanted.args)))
    except ToolFailed as error:
        return ToolAnswer(wanted.id, f"Error: {error}", failed=True)
