"""What the node types that ask a model share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalbot.n8n.node import Node, entries, parameter_leaves
from evalbot.n8n.nodes.base import NodeType
from evalbot.n8n.providers import VENDORS, model_node
from evalbot.values import JsonObject

if TYPE_CHECKING:
    from evalbot.n8n.replay.ai import Talk
    from evalbot.n8n.replay.jobs import NodeRun

_MESSAGES = {"messages": "messageValues", "responses": "values"}
# A model's options: those that reach its request, and those that do not shape its reply.
_SENT = {
    *("temperature", "topP", "frequencyPenalty", "frequency_penalty"),
    *("presencePenalty", "presence_penalty", "reasoning", "reasoningEffort"),
    *("maxTokens", "maxTokensToSample", "maxOutputTokens", "numPredict"),
    *("responseFormat", "textFormat", "instructions", "maxToolsIterations"),
}
_SENT_BY_ONE = {
    "ai.lmChatAnthropic": {"topK", "thinking", "thinkingBudget"},
    "ai.lmChatGoogleGemini": {"topK"},
    "ai.lmChatOllama": {"format"},
    "ai.anthropic": {"topK", "system", "includeMergedResponse"},
    "ai.googleGemini": {"topK", "systemMessage", "thinkingBudget"},
}
_OF_NO_EFFECT = {
    *("baseURL", "timeout", "maxRetries", "store", "metadata", "serviceTier"),
    *("promptCacheKey", "safetyIdentifier", "keepAlive", "numBatch", "numThread", "numGpu"),
    *("mainGpu", "lowVram", "useMLock", "useMMap"),
}
_NEUTRAL = [
    *(("n", 1), ("candidateCount", 1), ("verbosity", "medium")),
    *(("codeExecution", False), ("webSearch", False)),
]


class AiType(NodeType, ABC):
    # From this version on, a parser that is wired in has to be switched on too.
    parser_switch_since = 1.3

    @abstractmethod
    async def converse(self, talk: "Talk") -> JsonObject:
        """Holds the conversation for one item, and gives the item that comes of it."""

    async def items_of(self, talk: "Talk") -> list[JsonObject]:
        return [{"json": await self.converse(talk)}]

    def parser_of(self, node: Node) -> Node | None:
        is_on = node.get("hasOutputParser") or node.version < self.parser_switch_since
        return node.sub_node("ai_outputParser") if is_on else None

    def lacks(self, node: Node) -> str | None:
        lacking = next(_lacking(node, self.parser_of(node)), None)
        return lacking and f"evalbot lacks {lacking}"

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        from evalbot.n8n.replay.ai import for_each_item

        return await for_each_item(turn, self.items_of)


def _lacking(node: Node, parser: Node | None) -> Iterator[str]:
    if model_node(node) is None:
        yield "a model for it, since none is wired to it"
    if parser:
        inner = parser.sub_node("ai_outputParser") or parser
        if inner.role != "ai.outputParserStructured":
            yield f"the output parser `{inner.type}`"
    for user in filter(None, (node, parser)):
        if model := model_node(user):
            yield from _model_lacks(model)
    for tool in node.served_by.get("ai_tool", ()):
        if tool.role == "ai.mcpClientTool":
            yield f"the tools of `{tool.type}`, which only their server knows"
    for key, rows in _MESSAGES.items():
        for row in entries(node.parameters, key, rows):
            kind = row.get("messageType" if key == "messages" else "type", "text")
            if kind != "text":
                yield f"messages of the type `{kind}`"


def _model_lacks(model: Node) -> Iterator[str]:
    """An option that is passed over would look tested."""
    if model.role not in VENDORS:
        yield f"the model node `{model.type}`"
    if (built_in := model.get("builtInTools")) and isinstance(built_in, dict):
        yield f"OpenAI's built-in tool `{next(iter(built_in))}`"
    known = _SENT | _OF_NO_EFFECT | _SENT_BY_ONE.get(model.role, set())
    for path, value in parameter_leaves(model.get("options") or {}):
        is_lacking = path and (path[0] not in known or path[-1] == "verbosity")
        if is_lacking and (path[-1], value) not in _NEUTRAL:
            option = "verbosity" if path[-1] == "verbosity" else path[0]
            yield f"the option `{option}` of `{model.name}`"
