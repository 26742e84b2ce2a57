"""A node as a step: a Code node is a code step, and an AI node a model step."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace
from pydantic import Field, InstanceOf

from evalbot.n8n.analysis import (
    named_wires,
    node_definition,
    node_model,
    node_reads,
    node_reads_the_clock,
)
from evalbot.n8n.node import Node, tool_name
from evalbot.n8n.nodes import runs_as, type_of
from evalbot.n8n.providers import VENDORS, model_name, model_node
from evalbot.n8n.sub_workflows import ENTRANCES, callers_in, steps_called
from evalbot.plan.fingerprint import address_of, sandbox_parts, tool_parts
from evalbot.plan.paths import Reads
from evalbot.spec.project import Project
from evalbot.spec.step import Code, FingerprintPart, Prompt, Step, Text, Traits
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject, KeyPath, dig

if TYPE_CHECKING:
    from evalbot.replay.context import Replay


class NodeStep(Step):
    node: InstanceOf[Node] = Field(exclude=True)

    async def run(self, replay: "Replay") -> Json:
        from evalbot.n8n.replay.nodes import run

        return await run(self, replay)

    def reads(self) -> Reads:
        return node_reads(self)

    def parts(
        self, workflow: Workflow, project: Project, renames: Mapping[str, str]
    ) -> Iterator[FingerprintPart]:
        yield from self._own_parts(workflow, project, renames)
        for called, step in steps_called(self.node, workflow, project):
            # A workflow that calls itself has its nodes renamed on both sides of the call.
            carried = renames if called.name == workflow.name else {}
            key, targets = step.node.name, called.graph.targets_in_order(step.node.name)
            label = f"workflow {called.name}:{carried.get(key, key)}"
            order = [called.graph.is_v1, [carried.get(t.name, t.name) for t, _ in targets]]
            yield f"{label} order", called.file, order
            for part, file, content in step._own_parts(called, project, carried):
                yield f"{label} {part}", file, content

    def _own_parts(
        self, workflow: Workflow, project: Project, renames: Mapping[str, str]
    ) -> Iterator[FingerprintPart]:
        yield "definition", workflow.file, node_definition(self, workflow, renames)
        if model := node_model(self, project.settings):
            is_named = isinstance(self, ModelNode) and self.model is not None
            served = [*address_of(model), sorted(model.params.items()), is_named or model.model]
            yield "model", project.settings_file, [*served, model.base_url and model.provider]
        if project.settings.tools:
            yield from tool_parts(self.reads(), project)
        if self.traits.in_sandbox:
            yield from sandbox_parts(project)

    def names(
        self, workflow: Workflow, project: Project, renames: Mapping[str, str]
    ) -> tuple[list[str], str]:
        return [output for _, output in sorted(named_wires(self, workflow, renames))], workflow.file

    def is_a_trigger(self) -> bool:
        return self.node.is_trigger

    def joins_workflows(self) -> bool:
        return bool(callers_in(self.node)) or any(self.node.role in roles for roles in ENTRANCES)

    def reads_the_clock(self) -> bool:
        return node_reads_the_clock(self)

    @property
    def parameters(self) -> JsonObject:
        """The node's, with this step's texts: a mutant or a fork has others than the file."""
        parameters = self.node.parameters
        for key, path in type_of(self.node).texts(self.node).items():
            text = getattr(self, key, None)
            if text is not None and text != _text_at(self.node, path):
                parameters = _with_text(parameters, path, text)
        return parameters


class CodeNode(NodeStep):
    kind: Literal["javascript"]
    code: str | None = None

    @property
    def traits(self) -> Traits:
        return Traits(in_sandbox=True)

    def texts(self) -> dict[str, Text]:
        return {"code": Code(self.code or "", language=self.kind)}


class ModelNode(NodeStep):
    prompt: str | None = None
    system: str | None = None
    model: str | None = None
    params: JsonObject = Field(default_factory=dict)

    @property
    def traits(self) -> Traits:
        return Traits(prompt=self._prompt(), gives="reply")

    def _prompt(self) -> Prompt:
        return Prompt(self.prompt, self.system, self.model, self.params)

    def texts(self) -> dict[str, Text]:
        texts = {"system": self.system, "prompt": self.prompt}
        return {key: Text(text) for key, text in texts.items() if text is not None}


class LlmNode(ModelNode):
    kind: Literal["llm"]


class AgentNode(ModelNode):
    kind: Literal["agent"]
    tools: list[str]

    def _prompt(self) -> Prompt:
        return replace(super()._prompt(), tools=self.tools, max_turns=10)


class OtherNode(NodeStep):
    kind: Literal["other"]

    @property
    def traits(self) -> Traits:
        return Traits(tool=runs_as(self.node).tool(self.node))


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
