"""A node as a step: a Code node is a code step, and an AI node a model step."""

import re

from pydantic import Field, InstanceOf

from evalbot.n8n.node import Node, literal
from evalbot.n8n.nodes import runs_as, type_of
from evalbot.n8n.providers import VENDORS, model_name, model_node
from evalbot.spec.step import Step
from evalbot.spec.workflow import AgentStep, BaseStep, CodeStep, LlmStep, OtherStep
from evalbot.values import Json, JsonObject, KeyPath, dig

# The last version of each type whose tool is named by a parameter, and not after the node.
_NAMED_UNTIL = {"ai.toolCode": 1.1, "ai.toolWorkflow": 2.1, "ai.toolVectorStore": 1}


class NodeStep(BaseStep):
    node: InstanceOf[Node] = Field(exclude=True)

    @property
    def parameters(self) -> JsonObject:
        """The node's, with this step's texts: a mutant or a fork has others than the file."""
        parameters = self.node.parameters
        for key, path in type_of(self.node).texts(self.node).items():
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
    paths = runs_as(node).texts(node)
    fields: JsonObject = {key: _text_at(node, path) for key, path in paths.items()}
    if "code" in fields:
        return CodeNode.model_construct(kind="javascript", node=node, code=fields["code"])
    if "prompt" not in fields:
        return OtherNode.model_construct(kind="other", node=node)
    fields |= {"node": node, "model": own_model(node)}
    tools = [tool_name(tool) for tool in node.served_by.get("ai_tool", ())]
    if type_of(node).is_always_an_agent or tools:
        return AgentNode.model_construct(kind="agent", tools=tools, **fields)
    return LlmNode.model_construct(kind="llm", **fields)


def obstacle(step: NodeStep) -> str | None:
    """What rules a replay out before it starts. A helper that is lacking only shows in one."""
    return runs_as(step.node).lacks(step.node)


def own_model(node: Node) -> str | None:
    """As `provider:model`, where the node says that much."""
    model = model_node(node)
    name = model and model_name(model.parameters)
    return f"{VENDORS[model.role]}:{name}" if model and name and model.role in VENDORS else None


def tool_name(tool: Node) -> str:
    """What the model knows it by, and so what stubs and checks call it."""
    named = tool.get("name") if tool.version <= _NAMED_UNTIL.get(tool.role, 0) else None
    if tool.role.startswith("ai.vectorStore"):
        named = tool.get("toolName")
    name = literal(named) if named and isinstance(named, str) else tool.name
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:64]


def _text_at(node: Node, path: KeyPath) -> str | None:
    text = dig(node.parameters, *path)
    return text if isinstance(text, str) else type_of(node).default_text


def _with_text(holder: Json, path: KeyPath, text: str) -> Json:
    """A copy, in which whatever the file leaves out on the way is made."""
    if not path:
        return text
    key, inner = path[0], _with_text(dig(holder, path[0]), path[1:], text)
    if isinstance(key, int):
        return [*holder[:key], inner, *holder[key + 1 :]]
    return (holder if isinstance(holder, dict) else {}) | {key: inner}
