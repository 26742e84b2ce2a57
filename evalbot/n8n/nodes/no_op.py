"""The No Operation node."""

from typing import TYPE_CHECKING

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import JsonObject

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class NoOp(NodeType):
    passes_items_on = True

    def lacks(self, node: Node) -> None:
        return None

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        return [{"json": item.json, "from": [item]} for item in turn.items(0)]
