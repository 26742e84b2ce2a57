"""A chat with a workflow: each message is one run, which starts at the chat trigger."""

from evalbot.errors import CannotEvaluate
from evalbot.n8n.node import CHAT_TRIGGERS
from evalbot.n8n.replay.items import Flow
from evalbot.replay.context import Replay
from evalbot.values import Json, dig, to_text


def start_turn(said: str, replay: Replay) -> None:
    """Of the last run, only the agents' memories and the static data are left."""
    flow, steps = Flow.of(replay), replay.variables["steps"]
    trigger = _trigger(flow, replay)
    for name in replay.replayed:
        del steps[name]
    flow.history.start_again()
    given = dig(steps[trigger], "output", 0)
    item = {"sessionId": "evalbot", "action": "sendMessage"}
    item |= given if isinstance(given, dict) else {}
    steps[trigger] = steps[trigger] | {"output": [item | {"chatInput": said}]}


def _trigger(flow: Flow, replay: Replay) -> str:
    triggers = [name for name, node in flow.graph.nodes.items() if node.role in CHAT_TRIGGERS]
    if replay.scope == "step":
        paths = replay.workflow.steps[replay.keys[0]].reads().paths
        triggers = [name for name in triggers if ("steps", name) in paths]
    if not triggers:
        why = "the step reads none" if replay.scope == "step" else "the workflow has none"
        raise CannotEvaluate(f"a `scenario` sends its messages through a chat trigger, and {why}")
    for name in triggers:
        if dig(replay.variables["steps"], name, "status") == "succeeded":
            return name
    raise CannotEvaluate(f"a `scenario` needs a fixture of `{triggers[0]}`: `output: [{{}}]`")


def answer_in(items: Json) -> str:
    """What n8n's chat shows of the last node's items."""
    if not (item := dig(items, 0)):
        return ""
    found = (item.get(key) for key in ("output", "text", "message"))
    return to_text(next((value for value in found if value is not None), item))
