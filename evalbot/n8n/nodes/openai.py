"""The OpenAI node, where it is set to message a model."""

from typing import TYPE_CHECKING

from evalbot.models.reply_text import json_in
from evalbot.n8n.node import Node, entries
from evalbot.n8n.nodes.ai import AiType
from evalbot.values import Json, JsonObject, KeyPath

if TYPE_CHECKING:
    from evalbot.n8n.replay.ai import Talk


_TEXTS = {"user": "prompt", "system": "system"}


class OpenAi(AiType):
    def texts(self, node: Node) -> dict[str, KeyPath]:
        is_text = node.get("resource", default="text") == "text"
        if not (is_text and node.get("operation") in (None, "message", "response")):
            return {}
        key = _messages_key(node)
        found: dict[str, KeyPath] = {}
        for index, row in enumerate(entries(node.parameters, key, "values")):
            if name := _TEXTS.get(row.get("role", "user")):
                found[name] = key, "values", index, "content"
        return {"prompt": found["system"]} if found.keys() == {"system"} else found

    def lacks(self, node: Node) -> str | None:
        if self.texts(node):
            return super().lacks(node)
        doing = node.get("operation") or node.get("resource")
        return f"evalbot does not run nodes of the type `{node.type}` that do `{doing}`"

    async def converse(self, talk: "Talk") -> JsonObject:
        rows = entries(talk.parameters, _messages_key(talk.node), "values")
        said = [("system", talk.get("options", "instructions"))]
        if talk.get("jsonOutput"):
            said.append(("system", "Reply with one JSON object."))
        said += [(row.get("role", "user"), row.get("content")) for row in rows]
        request = talk.request(said)
        turns = talk.get("options", "maxToolsIterations") or 15
        content: Json = await talk.with_tools(request, talk.tools(), turns)
        wants_json = request.schema or {"response_format", "text"} & request.params.keys()
        if wants_json and (data := json_in(content)) is not None:
            content = data
        is_whole, model = talk.get("simplify") is False, request.model.model
        if talk.node.version >= 2:
            part = {"type": "output_text", "text": content, "annotations": []}
            message = {"type": "message", "role": "assistant", "status": "completed"}
            item: JsonObject = {"output": [message | {"content": [part]}]}
            return item | {"model": model, "status": "completed"} if is_whole else item
        item = {"index": 0, "message": {"role": "assistant", "content": content}}
        item["finish_reason"] = "stop"
        return {"model": model, "choices": [item]} if is_whole else item


def _messages_key(node: Node) -> str:
    return "responses" if node.version >= 2 else "messages"
