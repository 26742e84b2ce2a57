"""A node of a service, such as Slack or Postgres: a tool call for each item."""

from typing import TYPE_CHECKING

from evalbot.errors import CannotEvaluate, NeedsStub
from evalbot.n8n.binary import without_files
from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.n8n.services import is_left_to_a_stub, only_writes
from evalbot.values import Json, JsonObject

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun

# What the editor keeps beside the values of a table's columns.
_COLUMN_NOTES = ("schema", "attemptToConvertTypes", "convertFieldsToString")


class Service(NodeType):
    def tool(self, node: Node) -> str:
        return node.tool

    def lacks(self, node: Node) -> str | None:
        if len(node.outputs) - (node.conduct.on_error == "error output") > 1:
            return f"a stub cannot say by which output of `{node.type}` an item leaves"
        return None

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        node = turn.node

        async def call(index: int, parameters: JsonObject) -> list[JsonObject]:
            args = _arguments(parameters, turn.batch.items[index].json)
            unanswered = None if only_writes(node, parameters) else needs_stub(node)
            if is_left_to_a_stub(node):
                unanswered = needs_stub(node, "gives what evalbot cannot work out")
            return items_in(await turn.replay.broker.call(node.tool, args, unanswered), node)

        return await turn.for_each_item(call)


def needs_stub(node: Node, why: str = "may read from its service") -> NeedsStub:
    return NeedsStub(node.tool, f"`{node.name}` {why}", "{returns: [{…}]}")


def items_in(answer: Json, node: Node) -> list[JsonObject]:
    """A stub's answer is one item, or a list of them."""
    listed = answer if isinstance(answer, list) else [answer]
    if not all(isinstance(each, dict) for each in listed):
        raise CannotEvaluate(f"the stub of `{node.tool}` has to return a mapping or a list of them")
    return [{"json": json, "binary": files} for json, files in map(without_files, listed)]


def _arguments(parameters: JsonObject, item: JsonObject) -> JsonObject:
    """A node that maps its input to columns sends the item, which no parameter shows."""
    args = {name: value for name, value in parameters.items() if value != {}}
    columns = args.get("columns")
    if isinstance(columns, dict):
        args["columns"] = {key: v for key, v in columns.items() if key not in _COLUMN_NOTES}
        if columns.get("mappingMode") == "autoMapInputData":
            args["columns"]["value"] = item
    elif any(str(args.get(key)).startswith("autoMap") for key in ("dataMode", "dataToSend")):
        args["item"] = item
    return args
