"""The HTTP Request node: a call of `http.request` for each item."""

from typing import TYPE_CHECKING

from evalbot.matching.requests import HTTP_TOOL
from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import JsonObject

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class HttpRequest(NodeType):
    def tool(self, node: Node) -> str:
        return HTTP_TOOL

    def lacks(self, node: Node) -> str | None:
        if node.get("optimizeResponse"):
            return "evalbot lacks the option `optimizeResponse`"
        return None

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        from evalbot.n8n.replay.http_node import run

        return await run(turn)
