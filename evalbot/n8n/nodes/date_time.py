"""The Date & Time node."""

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.data import DataType


class DateTime(DataType):
    task = "dates"
    uses_luxon = True
    options = (
        *("includeInputFields", "timezone", "fromFormat", "isoString"),
        *("fromTimezone", "toTimezone"),
    )

    def runs_for_each_item(self, node: Node) -> bool:
        return True

    def reads_the_clock(self, node: Node) -> bool:
        operation = node.get("operation", default="getCurrentDate")
        return node.version >= 2 and operation == "getCurrentDate"
