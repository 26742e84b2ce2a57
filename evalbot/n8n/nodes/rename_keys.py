"""The Rename Keys node."""

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.data import DataType


class RenameKeys(DataType):
    task = "rename"

    def runs_for_each_item(self, node: Node) -> bool:
        return True
