"""The Loop Over Items node. It is not replayed, but a fixture of it may name its outputs."""

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import Json


class SplitInBatches(NodeType):
    def outputs(self, node: Node) -> list[Json]:
        if node.version < 2:
            return []
        return ["done", "loop"] if node.version >= 3 else ["loop", "done"]
