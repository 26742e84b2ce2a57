"""The Execute Workflow node. A stub answers it, or else the workflow of the repository."""

from typing import TYPE_CHECKING

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import JsonObject

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class ExecuteWorkflow(NodeType):
    def tool(self, node: Node) -> str:
        return node.tool

    def lacks(self, node: Node) -> None:
        return None

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        from evalbot.n8n.replay.sub_workflows import execute

        return await execute(turn)
