"""The Stop and Error node."""

from typing import TYPE_CHECKING

from evalbot.errors import StepFailed
from evalbot.json_text import parse_json
from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import JsonObject, dig, to_text

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class StopAndError(NodeType):
    def lacks(self, node: Node) -> None:
        return None

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        parameters = await turn.parameters()
        if parameters.get("errorType") != "errorObject":
            raise StepFailed(to_text(parameters.get("errorMessage") or "it stops the workflow"))
        text = to_text(parameters.get("errorObject", ""))
        try:
            error = parse_json(text)
        except ValueError:
            raise StepFailed(f"its error object is not JSON: {text}") from None
        said = (dig(error, key) for key in ("message", "description", "error"))
        raise StepFailed(next((each for each in said if each and isinstance(each, str)), text))
