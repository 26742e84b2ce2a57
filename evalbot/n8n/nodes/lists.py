"""The nodes that work on the list of items, and Item Lists, which once did the work of all."""

from typing import TYPE_CHECKING

from evalbot.errors import StepFailed
from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.n8n.nodes.data import DataType
from evalbot.values import JsonObject, to_text

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class SplitOut(DataType):
    task = "split"
    options = ("disableDotNotation", "destinationFieldName", "includeBinary")

    def runs_for_each_item(self, node: Node) -> bool:
        return True


class Aggregate(DataType):
    task = "aggregate"
    options = (
        *("disableDotNotation", "mergeLists", "keepMissing"),
        *("includeBinaries", "keepOnlyUnique"),
    )


class Sort(DataType):
    passes_items_on = True
    task = "sort"
    options = ("disableDotNotation",)


class RemoveDuplicates(DataType):
    passes_items_on = True
    task = "duplicates"
    options = ("disableDotNotation", "removeOtherFields", "scope", "historySize")

    def inputs_read(self, node: Node) -> tuple[str, ...]:
        remembers = node.get("operation") == "removeItemsSeenInPreviousExecutions"
        return ("staticData",) if remembers else ()


class Summarize(DataType):
    task = "summarize"
    options = (
        *("disableDotNotation", "outputFormat"),
        *("skipEmptySplitFields", "continueIfFieldNotFound"),
    )


class Limit(NodeType):
    passes_items_on = True
    is_fixed_whole = True

    def lacks(self, node: Node) -> None:
        return None

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        items, parameters = turn.batch.items, await turn.parameters()
        most = to_text(parameters.get("maxItems") if "maxItems" in turn.node.parameters else 1)
        if not (whole := most.partition(".")[0]).isdecimal():
            raise StepFailed(f"its limit is `{most}`, and no number from 0 up")
        start = max(len(items) - int(whole), 0) if parameters.get("keep") == "lastItems" else 0
        kept = items[start : start + int(whole)]
        return [{"json": item.json, "binary": item.binary, "from": [item]} for item in kept]


_OPERATIONS: dict[str, NodeType] = {
    "aggregateItems": Aggregate(),
    "concatenateItems": Aggregate(),
    "limit": Limit(),
    "removeDuplicates": RemoveDuplicates(),
    "sort": Sort(),
    "splitOutItems": SplitOut(),
    "summarize": Summarize(),
}


class ItemLists(NodeType):
    is_fixed_whole = True

    def runs_for_each_item(self, node: Node) -> bool:
        return _operation(node) == "splitOutItems"

    def lacks(self, node: Node) -> str | None:
        if (operation := _operation(node)) not in _OPERATIONS:
            return f"evalbot lacks the operation `{operation}` of `{node.type}`"
        return _OPERATIONS[operation].lacks(node)

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        return await _OPERATIONS[_operation(turn.node)].run(turn)


def _operation(node: Node) -> str:
    return str(node.get("operation", default="splitOutItems"))
