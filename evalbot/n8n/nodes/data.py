"""What the node types that only reshape their items share."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import JsonObject, children

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class DataType(NodeType):
    """It works in JavaScript, whose ways of comparing and ordering values show in n8n's results."""

    is_fixed_whole = True
    # The file in `replay/javascript/` that does its work.
    task: str
    options: Collection[str] = ()

    def runs_for_each_item(self, node: Node) -> bool:
        return False

    def lacks(self, node: Node) -> str | None:
        return unknown_option(node, self.options)

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        return list(await turn.in_sandbox(self.task, turn.uses, parameters=turn.step.parameters))


def unknown_option(node: Node, known: Collection[str]) -> str | None:
    odd = next((key for key, _ in children(node.get("options")) if key not in known), None)
    return None if odd is None else f"evalbot lacks the option `{odd}` of `{node.type}`"
