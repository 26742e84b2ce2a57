"""The AI Agent node, as a tools agent."""

from typing import TYPE_CHECKING

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.ai import AiType
from evalbot.values import JsonObject, KeyPath, to_text

if TYPE_CHECKING:
    from evalbot.n8n.replay.ai import Talk


class Agent(AiType):
    is_always_an_agent = True

    def texts(self, node: Node) -> dict[str, KeyPath]:
        return {"prompt": ("text",), "system": ("options", "systemMessage")}

    def inputs_read(self, node: Node) -> tuple[str, ...]:
        return ("memory",) if node.sub_node("ai_memory") else ()

    def lacks(self, node: Node) -> str | None:
        if (kind := agent_kind(node)) != "toolsAgent":
            return f"evalbot lacks the `{kind}` kind of `{node.type}`"
        return super().lacks(node)

    async def converse(self, talk: "Talk") -> JsonObject:
        parser, tools = talk.parser(self.parser_of(talk.node)), talk.tools()
        prompt = talk.prompt("text", chat_input_since=1.2, choice_since=1.3)
        memory, system = talk.memory(), talk.get("options", "systemMessage")
        recalled = memory.recalled() if memory else []
        request = talk.request([("system", system), *recalled, ("user", prompt)])
        turns = talk.get("options", "maxIterations", default=10)
        answer = await talk.with_tools(request, tools, turns, parser)
        item = await parser.parse(answer, talk.turn.replay) if parser else {"output": answer}
        if memory:
            memory.keep(prompt, to_text(item) if parser else answer)
        wants_steps = talk.get("options", "returnIntermediateSteps")
        return item | {"intermediateSteps": tools.steps} if wants_steps else item


def agent_kind(node: Node) -> str:
    usual = "conversationalAgent" if node.version < 1.6 else "toolsAgent"
    return str(node.get("agent", default=usual)) if node.version < 2 else usual
