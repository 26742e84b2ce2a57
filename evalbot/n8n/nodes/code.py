"""The Code node, and the two Function nodes that came before it."""

from typing import TYPE_CHECKING

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import JsonObject, KeyPath

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class CodeType(NodeType):
    default_text = ""

    def texts(self, node: Node) -> dict[str, KeyPath]:
        is_javascript = node.get("language", default="javaScript") == "javaScript"
        return {"code": ("jsCode",)} if is_javascript else {}

    def runs_for_each_item(self, node: Node) -> bool:
        return bool(node.get("mode") == "runOnceForEachItem")

    def lacks(self, node: Node) -> str | None:
        return None if self.texts(node) else f"evalbot runs `{node.type}` nodes in JavaScript only"

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        return list(await turn.in_sandbox("code", turn.uses, getattr(turn.step, "code", "")))


class Function(CodeType):
    default_text = "for (const item of items) item.json.myNewField = 1;\nreturn items;"

    def texts(self, node: Node) -> dict[str, KeyPath]:
        return {"code": ("functionCode",)}


class FunctionItem(Function):
    default_text = "item.myNewField = 1;\nreturn item;"

    def runs_for_each_item(self, node: Node) -> bool:
        return True
