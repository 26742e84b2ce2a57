"""What keeps evalbot from replaying an n8n node."""

from collections.abc import Iterator

from evalbot.n8n.node import Node, entries, parameter_leaves
from evalbot.n8n.providers import VENDORS, model_node
from evalbot.n8n.steps import CodeNode, NodeStep, parser_of
from evalbot.spec.workflow import ModelStep

_PLAIN_ROLES = ("set", "if", "switch", "filter", "noOp")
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
    "ai.lmChatOllama": {"format"},
}
_OF_NO_EFFECT = {
    *("baseURL", "timeout", "maxRetries", "store", "metadata", "serviceTier"),
    *("promptCacheKey", "safetyIdentifier", "keepAlive", "numBatch", "numThread", "numGpu"),
    *("mainGpu", "lowVram", "useMLock", "useMMap"),
}
_NEUTRAL = [("n", 1), ("verbosity", "medium")]


def obstacle(step: NodeStep) -> str | None:
    """What rules a replay out before it starts. A helper that is lacking only shows in one."""
    node = step.node
    if isinstance(step, CodeNode) or node.conduct.disabled or node.role in _PLAIN_ROLES:
        return None
    if isinstance(step, ModelStep):
        return next((f"evalbot lacks {what}" for what in _ai_lacks(node)), None)
    if node.role == "code":
        return f"evalbot runs `{node.type}` nodes in JavaScript only"
    doing = f" that do `{node.get('operation') or node.get('resource')}`" * (
        node.role == "ai.openAi"
    )
    return f"evalbot does not run nodes of the type `{node.type}`{doing}"


def agent_kind(node: Node) -> str:
    usual = "conversationalAgent" if node.version < 1.6 else "toolsAgent"
    return str(node.get("agent", default=usual)) if node.version < 2 else usual


def _ai_lacks(node: Node) -> Iterator[str]:
    if node.role == "ai.agent" and agent_kind(node) != "toolsAgent":
        yield f"the `{agent_kind(node)}` kind of `{node.type}`"
    if model_node(node) is None:
        yield "a model for it, since none is wired to it"
    if parser := parser_of(node):
        parser = parser.sub_node("ai_outputParser") or parser
        if parser.role != "ai.outputParserStructured":
            yield f"the output parser `{parser.type}`"
    for user in filter(None, (node, parser_of(node))):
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
