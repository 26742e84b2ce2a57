"""The Merge node."""

from typing import TYPE_CHECKING

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.data import DataType
from evalbot.values import JsonObject

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun

_MOST_INPUTS = 10


class Merge(DataType):
    task = "merge"
    options = (
        *("clashHandling", "disableDotNotation", "fuzzyCompare"),
        *("includeUnpaired", "multipleMatches"),
    )

    def required_inputs(self, node: Node) -> tuple[int, ...]:
        return (0, 1) if node.get("mode") == "chooseBranch" else ()

    def lacks(self, node: Node) -> str | None:
        if node.get("mode") == "combineBySql":
            return f"evalbot lacks the mode `combineBySql` of `{node.type}`"
        return super().lacks(node)

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        count = str(turn.node.get("numberInputs", default=2))
        count = count if count.isdecimal() else "2"
        inputs = [turn.items(index) for index in range(min(max(int(count), 2), _MOST_INPUTS))]
        fed = [[item.for_javascript() for item in items] for items in inputs]
        given = await turn.in_sandbox(
            self.task, turn.uses, parameters=turn.step.parameters, fed=fed
        )
        items = [item for items in inputs for item in items]
        return [item | {"from": [items[index] for index in item["from"]]} for item in given]
