"""The Wait node, which goes on at once."""

import re
from typing import TYPE_CHECKING

from evalbot.errors import StepFailed
from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.n8n.nodes.no_op import NoOp
from evalbot.values import JsonObject, to_text

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class Wait(NodeType):
    passes_items_on = True

    def lacks(self, node: Node) -> str | None:
        if (resume := node.get("resume")) in ("webhook", "form"):
            return f"only the `{resume}` that it waits for says what it gives"
        return None

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        parameters = await turn.parameters()
        if parameters.get("resume") == "specificTime":
            if not parameters.get("dateTime"):
                raise StepFailed("the time that it waits for has no value")
        elif "amount" in turn.node.parameters:
            amount = to_text(parameters.get("amount"))
            if not re.fullmatch(r"\d*\.?\d*(e[-+]?\d+)?", amount.strip()):
                raise StepFailed(f"it waits for `{amount}`, which is no number from 0 up")
        return await NoOp().run(turn)
