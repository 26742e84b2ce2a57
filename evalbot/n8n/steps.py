"""A node as a step: a Code node is a code step, and an AI node a model step."""

import re

from pydantic import Field, InstanceOf

from evalbot.n8n.node import Node, entries, literal
from evalbot.n8n.providers import VENDORS, model_name, model_node
from evalbot.spec.workflow import AgentStep, BaseStep, CodeStep, LlmStep, OtherStep, Step
from evalbot.values import Json, JsonObject, KeyPath, dig

SYSTEM_MESSAGE = "SystemMessagePromptTemplate"
# The last version of each type whose tool is named by a parameter, and not after the node.
_NAMED_UNTIL = {"ai.toolCode": 1.1, "ai.toolWorkflow": 2.1, "ai.toolVectorStore": 1}
# n8n leaves a parameter at its default out of the file. These do what its samples do.
_DEFAULT_CODE = {
    "code": "",
    "function": "for (const item of items) item.json.myNewField = 1;\nreturn items;",
    "functionItem": "item.myNewField = 1;\nreturn item;",
}


class NodeStep(BaseStep):
    node: InstanceOf[Node] = Field(exclude=True)

    @property
    def parameters(self) -> JsonObject:
        """The node's, with this step's texts: a mutant or a fork has others than the file."""
        parameters = self.node.parameters
        for key, path in text_paths(self.node).items():
            text = getattr(self, key, None)
            if text is not None and text != _text_at(self.node, path):
                parameters = _with_text(parameters, path, text)
        return parameters


class CodeNode(NodeStep, CodeStep):
    pass


class LlmNode(NodeStep, LlmStep):
    pass


class AgentNode(NodeStep, AgentStep):
    pass


class OtherNode(NodeStep, OtherStep):
    pass


def step_of(node: Node) -> Step:
    paths = {} if node.conduct.disabled else text_paths(node)
    fields: JsonObject = {key: _text_at(node, path) for key, path in paths.items()}
    if "code" in fields:
        return CodeNode.model_construct(kind="javascript", node=node, code=fields["code"])
    if "prompt" not in fields:
        return OtherNode.model_construct(kind="other", node=node)
    fields |= {"node": node, "model": own_model(node)}
    tools = [tool_name(tool) for tool in node.served_by.get("ai_tool", ())]
    if node.role == "ai.agent" or tools:
        return AgentNode.model_construct(kind="agent", tools=tools, **fields)
    return LlmNode.model_construct(kind="llm", **fields)


def text_paths(node: Node) -> dict[str, KeyPath]:
    """Where a step's `code`, `prompt` and `system` stand among the node's parameters."""
    if node.role in ("function", "functionItem"):
        return {"code": ("functionCode",)}
    if node.role == "code" and node.get("language", default="javaScript") == "javaScript":
        return {"code": ("jsCode",)}
    if node.role == "ai.agent":
        return {"prompt": ("text",), "system": ("options", "systemMessage")}
    if node.role == "ai.chainLlm":
        rows = enumerate(entries(node.parameters, "messages", "messageValues"))
        systems = [i for i, row in rows if row.get("type", SYSTEM_MESSAGE) == SYSTEM_MESSAGE]
        paths: dict[str, KeyPath] = {"prompt": ("text" if node.version >= 1.4 else "prompt",)}
        if systems:
            paths["system"] = "messages", "messageValues", systems[0], "message"
        return paths
    if is_message_node(node):
        key = "responses" if node.version >= 2 else "messages"
        roles = [row.get("role", "user") for row in entries(node.parameters, key, "values")]
        names = {"user": "prompt", "system": "system"}
        found = {names[r]: (key, "values", i, "content") for i, r in enumerate(roles) if r in names}
        return {**found} if "prompt" in found or not found else {"prompt": found["system"]}
    return {}


def is_message_node(node: Node) -> bool:
    """Whether it is the OpenAI node, set to message a model."""
    is_text = node.role == "ai.openAi" and node.get("resource", default="text") == "text"
    return is_text and node.get("operation") in (None, "message", "response")


def own_model(node: Node) -> str | None:
    """As `provider:model`, where the node says that much."""
    model = model_node(node)
    name = model and model_name(model.parameters)
    return f"{VENDORS[model.role]}:{name}" if model and name and model.role in VENDORS else None


def parser_of(node: Node) -> Node | None:
    """Later versions pass over a parser that is wired in but switched off."""
    has_switch = node.version >= (1.4 if node.role == "ai.chainLlm" else 1.3)
    return (
        node.sub_node("ai_outputParser") if node.get("hasOutputParser") or not has_switch else None
    )


def tool_name(tool: Node) -> str:
    """What the model knows it by, and so what stubs and checks call it."""
    named = tool.get("name") if tool.version <= _NAMED_UNTIL.get(tool.role, 0) else None
    if tool.role.startswith("ai.vectorStore"):
        named = tool.get("toolName")
    name = literal(named) if named and isinstance(named, str) else tool.name
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:64]


def _text_at(node: Node, path: KeyPath) -> str | None:
    text = dig(node.parameters, *path)
    return text if isinstance(text, str) else _DEFAULT_CODE.get(node.role)


def _with_text(holder: Json, path: KeyPath, text: str) -> Json:
    """A copy, in which whatever the file leaves out on the way is made."""
    if not path:
        return text
    key, inner = path[0], _with_text(dig(holder, path[0]), path[1:], text)
    if isinstance(key, int):
        return [*holder[:key], inner, *holder[key + 1 :]]
    return (holder if isinstance(holder, dict) else {}) | {key: inner}
