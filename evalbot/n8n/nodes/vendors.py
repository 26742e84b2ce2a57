"""The Anthropic and Google Gemini nodes, where they are set to message a model."""

from typing import TYPE_CHECKING

from evalbot.n8n.node import Node, entries
from evalbot.n8n.nodes.ai import AiType
from evalbot.values import JsonObject, KeyPath

if TYPE_CHECKING:
    from evalbot.n8n.replay.ai import Talk


class Vendor(AiType):
    system_key: str

    def texts(self, node: Node) -> dict[str, KeyPath]:
        if _doing(node) != "text: message":
            return {}
        rows = entries(node.parameters, "messages", "values")
        asking = [index for index, row in enumerate(rows) if row.get("role", "user") == "user"]
        found: dict[str, KeyPath] = {"system": ("options", self.system_key)}
        return found | {"prompt": ("messages", "values", asking[-1], "content")} if asking else {}

    def lacks(self, node: Node) -> str | None:
        if _doing(node) != "text: message":
            return f"evalbot does not run nodes of the type `{node.type}` that do `{_doing(node)}`"
        if not self.texts(node):
            return "it has no message from the user"
        if node.get("addAttachments"):
            return f"evalbot lacks the option `addAttachments` of `{node.type}`"
        return super().lacks(node)

    async def answer(self, talk: "Talk") -> tuple[str, str]:
        """The model's last word, and its name."""
        said = [("system", talk.get("options", self.system_key))]
        for row in entries(talk.parameters, "messages", "values"):
            is_user = row.get("role", "user") == "user"
            said.append(("user" if is_user else "assistant", row.get("content")))
        request = talk.request(said)
        turns = talk.get("options", "maxToolsIterations") or 15
        return await talk.with_tools(request, talk.tools(), turns), request.model.model


class Anthropic(Vendor):
    system_key = "system"

    async def converse(self, talk: "Talk") -> JsonObject:
        text, model = await self.answer(talk)
        item: JsonObject = {"content": [{"type": "text", "text": text}]}
        if talk.get("simplify") is False:
            item |= {"type": "message", "role": "assistant", "stop_reason": "end_turn"}
            item["model"] = model
        merged = {"merged_response": text} if talk.get("options", "includeMergedResponse") else {}
        return item | merged


class Gemini(Vendor):
    system_key = "systemMessage"

    async def converse(self, talk: "Talk") -> JsonObject:
        text, model = await self.answer(talk)
        content = {"parts": [{"text": text}], "role": "model"}
        candidate = {"content": content, "finishReason": "STOP", "index": 0}
        whole = {"candidates": [candidate], "modelVersion": model.removeprefix("models/")}
        return whole if talk.get("simplify") is False else candidate


def _doing(node: Node) -> str:
    resource = node.get("resource", default="text")
    usual = "message" if resource == "text" else "its default"
    return f"{resource}: {node.get('operation', default=usual)}"
