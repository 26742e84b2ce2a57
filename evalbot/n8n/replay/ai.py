"""Replays an AI node: one conversation for each item."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from evalbot.errors import LimitReached, StepFailed
from evalbot.models.conversation import Message, OfferedTool, Reply, Request
from evalbot.n8n.node import Node
from evalbot.n8n.providers import model_node
from evalbot.n8n.replay.jobs import NodeRun
from evalbot.n8n.replay.memory import Memory
from evalbot.n8n.replay.parsers import FINAL_ANSWER, Parser
from evalbot.n8n.replay.requests import request_for
from evalbot.n8n.replay.tools import Tools
from evalbot.n8n.steps import ModelNode, own_model
from evalbot.replay.llm import ask
from evalbot.values import Json, JsonObject, dig, to_text
from evalbot.wording import plural

# Of a tool, only what the model is shown.
_SHOWN = ("description", "toolDescription", "jsonSchemaExample", "inputSchema")
_OF_MEMORY = ("sessionKey", "contextWindowLength")


async def for_each_item(
    turn: NodeRun, items_of: Callable[["Talk"], Awaitable[list[JsonObject]]]
) -> list[JsonObject]:
    async def work(index: int, *resolved: JsonObject) -> list[JsonObject]:
        talk = Talk(turn, index, dict(zip(turn.node.family(), resolved, strict=True)))
        return await items_of(talk)

    return await turn.for_each_item(work, *_of_sub_nodes(turn))


def _of_sub_nodes(turn: NodeRun) -> list[JsonObject]:
    """Their parameters, as far as the conversation uses them."""
    tools = turn.node.served_by.get("ai_tool", [])
    parameters = []
    for sub_node in turn.node.family()[1:]:
        is_used = sub_node.role.startswith(("ai.lmChat", "ai.outputParser"))
        shown = _SHOWN if sub_node in tools else _OF_MEMORY
        parameters.append({k: v for k, v in sub_node.parameters.items() if is_used or k in shown})
    return parameters


@dataclass(frozen=True)
class Talk:
    """One item's conversation, with the parameters as its expressions came out."""

    turn: NodeRun
    index: int
    resolved: dict[Node, JsonObject]

    @property
    def node(self) -> Node:
        return self.turn.node

    @property
    def parameters(self) -> JsonObject:
        return self.resolved[self.node]

    @property
    def item(self) -> JsonObject:
        return self.turn.batch.items[self.index].json

    def get(self, *path: str, default: Json = None) -> Json:
        return dig(self.parameters, *path, default=default)

    def parser(self, node: Node | None) -> Parser | None:
        return Parser.of(node, self.resolved) if node else None

    def own_parser(self, schema: JsonObject, mends: bool) -> Parser:
        """For a node that has a schema of its own, and lets its own model mend a reply."""
        model = model_node(self.node)
        return Parser(schema, False, (model, self.resolved[model]) if mends and model else None)

    def memory(self) -> Memory | None:
        node = self.node.sub_node("ai_memory")
        return Memory.of(node, self.resolved[node], self.turn) if node else None

    def tools(self) -> Tools:
        return Tools(self.turn, self.resolved, self.index)

    def prompt(self, key: str, *, chat_input_since: float, choice_since: float) -> str:
        """The node's own under `key`, or a field of the item, as the node's version has it."""
        node, item = self.node, self.item
        field = "chatInput"
        if node.version < chat_input_since:
            field = "input" if node.version == 1 else "chat_input"
        if node.get("promptType") == "guardrails":
            field = "guardrailsInput"
        chooses = node.version >= choice_since
        is_own = node.get("promptType") == "define" if chooses else key in self.turn.step.parameters
        prompt = self.get(key) if is_own else item.get(field)
        if prompt in (None, ""):
            cause = "its prompt is empty" if is_own else f"the item has no `{field}` to prompt with"
            raise StepFailed(f"{cause} (item {self.index})")
        return to_text(prompt)

    def request(self, said: list[tuple[str, Json]]) -> Request:
        step, model = self.turn.step, model_node(self.node)
        assert model is not None
        assert isinstance(step, ModelNode)
        texts = [(role, to_text(text)) for role, text in said if text not in (None, "")]
        system = "\n\n".join(text for role, text in texts if role == "system") or None
        messages: list[Message] = [
            Reply(text) if role == "assistant" else text for role, text in texts if role != "system"
        ]
        settings = self.turn.replay.project.settings
        # A fork names another model than the file does.
        other = settings.model(step.model) if step.model != own_model(self.node) else None
        other = self.turn.replay.project.forced_model or other
        request = request_for(model, self.resolved[model], settings, other)
        return replace(
            request, messages=messages, system=system, params=request.params | step.params
        )

    async def ask(self, request: Request) -> Reply:
        return await ask(request, self.turn.replay)

    async def with_tools(
        self, request: Request, tools: Tools, turns: Json, parser: Parser | None = None
    ) -> str:
        """The model's last word. With a parser, it may give that as a call of one more tool."""
        messages, offered = list(request.messages), tools.offered()
        if parser:
            offered.append(OfferedTool(FINAL_ANSWER, parser.purpose, parser.schema))
        most = int(turns) if str(turns).isdecimal() else 10
        for _ in range(most):
            reply = await self.ask(replace(request, messages=[*messages], tools=offered))
            wanted = reply.tool_requests
            if parser and (final := next((w for w in wanted if w.name == FINAL_ANSWER), None)):
                return to_text(final.args)
            if not (wanted or reply.stop == "paused"):
                return parser.wrapped(reply.text) if parser else reply.text
            messages.append(reply)
            if answers := [await tools.answer(each) for each in wanted]:
                messages.append(tuple(answers))
        raise LimitReached(f"the agent had not finished after {plural(most, 'turn')}")
