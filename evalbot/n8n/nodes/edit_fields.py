"""The Edit Fields node, once named Set."""

from typing import TYPE_CHECKING

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import JsonObject

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class EditFields(NodeType):
    is_fixed_whole = True

    def lacks(self, node: Node) -> None:
        return None

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        return list(await turn.in_sandbox("set", turn.uses, parameters=turn.step.parameters))
