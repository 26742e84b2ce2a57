"""The Wait node, which moves the clock and goes on at once."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from evalbot.errors import StepFailed
from evalbot.n8n.node import Node
from evalbot.n8n.nodes.no_op import NoOp
from evalbot.values import JsonObject, to_text

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun


class Wait(NoOp):
    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        node, parameters = turn.node, await turn.parameters()
        now = turn.replay.clock or datetime.now(UTC)
        if parameters.get("resume") == "specificTime":
            turn.replay.clock = max(now, _time(to_text(parameters.get("dateTime")), node))
        else:
            turn.replay.clock = _after(now, parameters, node)
        return await super().run(turn)


def _time(text: str, node: Node) -> datetime:
    try:
        time = datetime.fromisoformat(text)
        return time if time.tzinfo else time.replace(tzinfo=ZoneInfo(node.timezone))
    except (ValueError, KeyError):
        raise StepFailed(f"it waits until `{text}`, which is no time in ISO 8601") from None


def _after(now: datetime, parameters: JsonObject, node: Node) -> datetime:
    usual_amount, usual_unit = (5, "seconds") if node.version > 1 else (1, "hours")
    amount = to_text(parameters.get("amount") if "amount" in node.parameters else usual_amount)
    unit = to_text(parameters.get("unit", usual_unit))
    try:
        if float(amount or 0) >= 0 and unit in ("seconds", "minutes", "hours", "days"):
            return now + timedelta(**{unit: float(amount or 0)})
    except (ValueError, OverflowError):
        pass
    raise StepFailed(f"it waits for `{amount}` {unit}, which is no span of time")
