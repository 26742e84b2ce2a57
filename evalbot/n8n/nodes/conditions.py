"""The Filter, If and Switch nodes, which send each item on by its conditions."""

from typing import TYPE_CHECKING

from evalbot.n8n.node import MOST_OUTPUTS, Node, entries
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import Json, JsonObject

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class Filter(NodeType):
    passes_items_on = True
    has_conditions = True
    is_fixed_whole = True

    def lacks(self, node: Node) -> None:
        return None

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        return list(await turn.in_sandbox("route", turn.uses, parameters=turn.step.parameters))


class If(Filter):
    def outputs(self, node: Node) -> list[Json]:
        return ["true", "false"]


class Switch(Filter):
    always_branches = True

    def outputs(self, node: Node) -> list[Json]:
        if node.version < 2 or node.get("mode") == "expression":
            count = node.get("numberOutputs", default=node.get("outputsAmount"))
            return [None] * (min(count, MOST_OUTPUTS) if isinstance(count, int) else 4)
        rules = entries(node.parameters, "rules", "values" if node.version >= 3 else "rules")
        names = [rule.get("outputKey") for rule in rules]
        if node.get("options", "fallbackOutput") == "extra":
            names.append(node.get("options", "renameFallbackOutput") or "fallback")
        return names
