"""The tools that are wired to an AI node: what the model is offered, and what answers it."""

import re
from dataclasses import dataclass, field

from evalbot.errors import CannotEvaluate, NeedsStub, StepFailed
from evalbot.models.conversation import OfferedTool, ToolAnswer, ToolRequest
from evalbot.n8n.node import Node, entries, parameter_leaves, tool_name
from evalbot.n8n.replay.jobs import NodeRun
from evalbot.n8n.replay.parsers import schema_of
from evalbot.n8n.replay.sub_workflows import answer_as_tool
from evalbot.n8n.sub_workflows import CALLERS, called_by
from evalbot.n8n.syntax import uses_in
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.replay.broker import ToolFailed
from evalbot.values import Json, JsonObject, dig, to_json, to_text

# They only look something up, so the answer of a held-back tool would mislead the model.
_READ_ONLY = re.compile(
    r"ai\.(tool(Calculator|Wikipedia|SerpApi|WolframAlpha|SearXng|VectorStore)|vectorStore)"
)
_TYPES = {"string": "string", "number": "number", "boolean": "boolean", "json": "object"}
_ONE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


@dataclass
class Tools:
    turn: NodeRun
    resolved: dict[Node, JsonObject]
    index: int
    # As an agent's `intermediateSteps` lists them.
    steps: list[JsonObject] = field(default_factory=list)

    @property
    def _nodes(self) -> dict[str, Node]:
        return {tool_name(tool): tool for tool in self.turn.node.served_by.get("ai_tool", ())}

    def offered(self) -> list[OfferedTool]:
        offered = []
        for name, tool in self._nodes.items():
            shown = self.resolved[tool]
            said = shown.get("toolDescription") or shown.get("description")
            doing = " ".join(str(tool.get(key, default="")) for key in ("operation", "resource"))
            description = to_text(said) if said else f"{tool.name} {doing}".strip()
            offered.append(OfferedTool(name, description, _arguments_of(tool, shown)))
        return offered

    async def answer(self, wanted: ToolRequest) -> ToolAnswer:
        if wanted.problem:
            self.turn.replay.broker.refuse(wanted.name, wanted.args, wanted.problem)
            return ToolAnswer(wanted.id, f"Error: {wanted.problem}", failed=True)
        try:
            answer = ToolAnswer(
                wanted.id, self._as_sent(await self._call(wanted.name, wanted.args))
            )
        except ToolFailed as error:
            answer = ToolAnswer(wanted.id, f"Error: {error}", failed=True)
        action = {"tool": wanted.name, "toolInput": wanted.args, "toolCallId": wanted.id}
        self.steps.append({"action": action, "observation": answer.text})
        return answer

    def _as_sent(self, answer: Json) -> str:
        if self.turn.node.role == "ai.agent" and self.turn.node.version >= 3:
            item = answer if isinstance(answer, dict) else {"response": answer}
            return to_json(answer if isinstance(answer, list) else [item])
        return to_text(answer)

    async def _call(self, name: str, args: JsonObject) -> Json:
        tool, broker = self._nodes[name], self.turn.replay.broker
        runs_here = tool.role in ("ai.toolCode", "ai.toolThink") or self._workflow_of(tool)
        if not (runs_here or _READ_ONLY.match(tool.role)):
            return await broker.call(name, args)
        call = broker.observe(name, args)
        try:
            if call.source == "sandbox":
                call.answer = await self._own_answer(name, tool, args)
        except CannotEvaluate as error:
            call.error = str(error)
            raise
        except StepFailed as failure:
            call.error = str(failure)
        if call.error is not None:
            raise ToolFailed(call.error)
        return call.answer

    def _workflow_of(self, tool: Node) -> N8nWorkflow | None:
        replay = self.turn.replay
        return called_by(tool, replay.workflow, replay.project) if tool.role in CALLERS else None

    async def _own_answer(self, name: str, tool: Node, args: JsonObject) -> Json:
        if workflow := self._workflow_of(tool):
            return await answer_as_tool(tool, workflow, args, self.turn, self.index)
        query = args if tool.get("specifyInputSchema") else args.get("input")
        if tool.role == "ai.toolThink":
            return query
        if tool.role != "ai.toolCode" or tool.get("language", default="javaScript") != "javaScript":
            raise NeedsStub(name, f"evalbot cannot run `{tool.name}` ({tool.type})")
        # What n8n's sample does, which it leaves out of the file.
        code = {"jsCode": to_text(tool.get("jsCode", default="return query.toUpperCase();"))}
        asked = {"tool": {"query": query, "index": self.index}, "onError": "stop"}
        return await self.turn.in_sandbox("code", uses_in(code), code["jsCode"], **asked)


def _arguments_of(tool: Node, shown: JsonObject) -> JsonObject:
    if tool.get("specifyInputSchema"):
        return schema_of(tool, shown)
    properties, optional = {}, set()
    for name, *rest in filter(None, uses_in(tool.parameters).from_ai):
        if name:
            properties[name] = _argument(dig(rest, 0), dig(rest, 1))
            optional |= {name} if rest[2:] else set()
    if tool.role == "ai.toolHttpRequest":
        described = {
            r.get("name"): r for r in entries(tool.parameters, "placeholderDefinitions", "values")
        }
        for path, text in parameter_leaves(tool.parameters):
            is_sent = isinstance(text, str) and path[0] not in (
                "toolDescription",
                "placeholderDefinitions",
            )
            for name in re.findall(r"(?<!\{)\{([\w-]+)\}", text) if is_sent else ():
                row = described.get(name)
                properties[name] = _argument(dig(row, "description"), dig(row, "type"))
        for key in ("parametersQuery", "parametersHeaders", "parametersBody"):
            for row in entries(tool.parameters, key, "values"):
                if row.get("name") and (by := row.get("valueProvider")) != "fieldValue":
                    properties[row["name"]] = _argument(None, None)
                    optional |= {row["name"]} if by == "modelOptional" else set()
    elif not properties and tool.role.startswith("ai."):
        return _ONE_TEXT
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required}


def _argument(description: Json, kind: Json) -> JsonObject:
    described = {"description": description} if description else {}
    return {"type": _TYPES.get(str(kind), "string")} | described
