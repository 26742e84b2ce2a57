"""The Loop Over Items node, once named Split In Batches."""

import math
from typing import TYPE_CHECKING

from evalbot.errors import StepFailed
from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import Json, JsonObject, dig, to_text

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class SplitInBatches(NodeType):
    passes_items_on = True
    ends_loops = True

    def outputs(self, node: Node) -> list[Json]:
        if node.version < 2:
            return []
        return ["done", "loop"] if node.version >= 3 else ["loop", "done"]

    def lacks(self, node: Node) -> None:
        return None

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        """The first run keeps its items. Each later one collects what the loop brings back."""
        node, history, parameters = turn.node, turn.flow.history, await turn.parameters()
        size = to_text(parameters.get("batchSize", 1 if node.version >= 3 else 10))
        if not size.isdecimal() or int(size) < 1:
            raise StepFailed(f"its batch size is `{size}`, and no whole number from 1 up")
        kept, context = history.kept[node.name], history.context[node.name]
        if not kept or dig(parameters, "options", "reset") is True:
            kept |= {"left": turn.batch.items, "done": []}
            context["currentRunIndex"] = 0
            context["maxRunIndex"] = math.ceil(len(turn.batch.items) / int(size))
        else:
            kept["done"] += turn.batch.items
            context["currentRunIndex"] += 1
        batch, kept["left"] = kept["left"][: int(size)], kept["left"][int(size) :]
        context["noItemsLeft"] = not kept["left"]
        if node.version < 2:
            return [{"json": item.json, "from": [item]} for item in batch]
        context["done"] = not batch
        output = node.outputs.index("loop" if batch else "done")
        return [{"json": i.json, "from": [i], "output": output} for i in batch or kept["done"]]
