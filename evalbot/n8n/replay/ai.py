"""The Basic LLM Chain, the tools agent and the OpenAI node: one conversation for each item."""

from dataclasses import dataclass, replace

from evalbot.errors import LimitReached, StepFailed
from evalbot.models.conversation import Message, OfferedTool, Reply, Request
from evalbot.models.reply_text import json_in
from evalbot.n8n.node import Node, entries, literal
from evalbot.n8n.providers import model_node
from evalbot.n8n.replay.jobs import NodeRun
from evalbot.n8n.replay.parsers import FINAL_ANSWER, Parser
from evalbot.n8n.replay.requests import request_for
from evalbot.n8n.replay.tools import Tools
from evalbot.n8n.steps import SYSTEM_MESSAGE, own_model
from evalbot.n8n.syntax import uses_in
from evalbot.replay.llm import ask
from evalbot.spec.workflow import ModelStep
from evalbot.values import Json, JsonObject, dig, to_text
from evalbot.wording import plural

_ROLES = {SYSTEM_MESSAGE: "system", "AIMessagePromptTemplate": "assistant"}
# Of a tool, only what the model is shown.
_SHOWN = ("description", "toolDescription", "jsonSchemaExample", "inputSchema")


async def run(turn: NodeRun) -> list[JsonObject]:
    node, items = turn.node, []
    converse = {"ai.chainLlm": _Talk.chain, "ai.agent": _Talk.agent}.get(node.role, _Talk.message)
    for index, resolved in enumerate(await _resolved(turn)):
        try:
            if "error" in resolved:
                raise StepFailed(resolved["error"])
            talk = _Talk(turn, index, dict(zip(node.family(), resolved["nodes"], strict=True)))
            items.append({"json": await converse(talk), "from": index})
        except StepFailed as failure:
            if node.conduct.on_error == "stop":
                raise
            output = len(node.outputs) - 1 if node.conduct.on_error == "error output" else 0
            own = turn.batch.items[index].json if output else {}
            items.append({"json": own | {"error": str(failure)}, "from": index, "output": output})
    return items


async def _resolved(turn: NodeRun) -> list[JsonObject]:
    """For each item, the parameters of the node and of its sub-nodes."""
    tools = turn.node.served_by.get("ai_tool", [])
    parameters = [turn.step.parameters]
    for sub_node in turn.node.family()[1:]:
        is_used = sub_node.role.startswith(("ai.lmChat", "ai.outputParser"))
        shown = _SHOWN if sub_node in tools else ()
        parameters.append({k: v for k, v in sub_node.parameters.items() if is_used or k in shown})
    uses = uses_in(parameters)
    if not uses.normalised:
        return [{"nodes": literal(parameters)} for _ in turn.batch.items]
    resolved: list[JsonObject] = await turn.in_sandbox("resolve", uses, parameters=parameters)
    return resolved


@dataclass(frozen=True)
class _Talk:
    turn: NodeRun
    index: int
    resolved: dict[Node, JsonObject]

    @property
    def node(self) -> Node:
        return self.turn.node

    def get(self, *path: str, default: Json = None) -> Json:
        return dig(self.resolved[self.node], *path, default=default)

    async def chain(self) -> JsonObject:
        rows = entries(self.resolved[self.node], "messages", "messageValues")
        said = [(_ROLES.get(r.get("type", SYSTEM_MESSAGE), "user"), r.get("message")) for r in rows]
        parser = Parser.of(self.node, self.resolved)
        prompt = self._prompt() + (f"\n\n{parser.instructions}" if parser else "")
        request = self._request([*said, ("user", prompt)])
        text = (await ask(request, self.turn.replay)).text.strip()
        if parser:
            return await parser.parse(text, self.turn.replay)
        wants_json = {"response_format", "text"} & request.params.keys()
        data = json_in(text) if wants_json and self.node.version >= 1.6 else None
        return data if isinstance(data, dict) else {"text": text}

    async def agent(self) -> JsonObject:
        parser, tools = (
            Parser.of(self.node, self.resolved),
            Tools(self.turn, self.resolved, self.index),
        )
        said = [("system", self.get("options", "systemMessage")), ("user", self._prompt())]
        final = [OfferedTool(FINAL_ANSWER, parser.purpose, parser.schema)] if parser else []
        turns = self.get("options", "maxIterations", default=10)
        reply = await self._with_tools(self._request(said), tools, final, turns)
        answers = [to_text(r.args) for r in reply.tool_requests if r.name == FINAL_ANSWER]
        item: JsonObject = {"output": reply.text}
        if parser:
            item = await parser.parse(answers[0] if answers else reply.text, self.turn.replay)
        wants_steps = self.get("options", "returnIntermediateSteps")
        return item | {"intermediateSteps": tools.steps} if wants_steps else item

    async def message(self) -> JsonObject:
        is_response = self.node.version >= 2
        rows = entries(
            self.resolved[self.node], "responses" if is_response else "messages", "values"
        )
        said = [("system", self.get("options", "instructions"))]
        said += [("system", "Reply with one JSON object.")] * bool(self.get("jsonOutput"))
        said += [(row.get("role", "user"), row.get("content")) for row in rows]
        request, tools = self._request(said), Tools(self.turn, self.resolved, self.index)
        turns = self.get("options", "maxToolsIterations") or 15
        content: Json = (await self._with_tools(request, tools, [], turns)).text
        is_whole = self.get("simplify") is False
        wants_json = request.schema or {"response_format", "text"} & request.params.keys()
        if wants_json and (data := json_in(content)) is not None:
            content = data
        if is_response:
            part = {"type": "output_text", "text": content, "annotations": []}
            message = {"type": "message", "role": "assistant", "status": "completed"}
            item: JsonObject = {"output": [message | {"content": [part]}]}
            return (
                item | {"model": request.model.model, "status": "completed"} if is_whole else item
            )
        item = {"index": 0, "message": {"role": "assistant", "content": content}}
        item["finish_reason"] = "stop"
        return {"model": request.model.model, "choices": [item]} if is_whole else item

    def _prompt(self) -> str:
        node, item = self.node, self.turn.batch.items[self.index].json
        is_chain = node.role == "ai.chainLlm"
        key = "prompt" if is_chain and node.version < 1.4 else "text"
        field = "chatInput"
        if node.version < (1.3 if is_chain else 1.2):
            field = "input" if node.version == 1 else "chat_input"
        if node.get("promptType") == "guardrails":
            field = "guardrailsInput"
        chooses = node.version >= (1.4 if is_chain else 1.3)
        is_own = node.get("promptType") == "define" if chooses else key in self.turn.step.parameters
        prompt = self.get(key) if is_own else item.get(field)
        if prompt in (None, ""):
            cause = "its prompt is empty" if is_own else f"the item has no `{field}` to prompt with"
            raise StepFailed(f"{cause} (item {self.index})")
        return to_text(prompt)

    def _request(self, said: list[tuple[str, Json]]) -> Request:
        step, model = self.turn.step, model_node(self.node)
        assert model is not None
        assert isinstance(step, ModelStep)
        texts = [(role, to_text(text)) for role, text in said if text not in (None, "")]
        system = "\n\n".join(text for role, text in texts if role == "system") or None
        messages: list[Message] = [
            Reply(text) if role == "assistant" else text for role, text in texts if role != "system"
        ]
        settings = self.turn.replay.project.settings
        # A fork names another model than the file does.
        other = settings.model(step.model) if step.model != own_model(self.node) else None
        request = request_for(model, self.resolved[model], settings, other)
        return replace(
            request, messages=messages, system=system, params=request.params | step.params
        )

    async def _with_tools(
        self, request: Request, tools: Tools, final: list[OfferedTool], turns: Json
    ) -> Reply:
        messages, offered = list(request.messages), [*tools.offered(), *final]
        most = int(turns) if str(turns).isdecimal() else 10
        for _ in range(most):
            reply = await ask(
                replace(request, messages=[*messages], tools=offered), self.turn.replay
            )
            wanted = reply.tool_requests
            is_final = final and any(each.name == FINAL_ANSWER for each in wanted)
            if is_final or not (wanted or reply.stop == "paused"):
                return reply
            messages.append(reply)
            if answers := [await tools.answer(each) for each in wanted]:
                messages.append(tuple(answers))
        raise LimitReached(f"the agent had not finished after {plural(most, 'turn')}")
