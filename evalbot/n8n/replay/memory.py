"""An agent's memory: the chat that the eval gives it, and what was said in this replay."""

from dataclasses import dataclass

from evalbot.errors import CannotEvaluate, StepFailed
from evalbot.n8n.node import CHAT_TRIGGERS, Node
from evalbot.n8n.replay.jobs import NodeRun
from evalbot.values import Json, JsonObject, dig, to_text

Said = tuple[str, str]

# The first version of each type that shows the model only the last exchanges.
_WINDOW_SINCE = {
    "ai.memoryBufferWindow": 1,
    "ai.memoryMongoDbChat": 1,
    "ai.memoryPostgresChat": 1.1,
    "ai.memoryRedisChat": 1.3,
    "ai.memoryXata": 1.3,
}
_ROLES = ("user", "assistant")


class Chats(dict[tuple[str, str], list[Said]]):
    """By the type of memory, and the session."""


@dataclass(frozen=True)
class Memory:
    chat: list[Said]
    # In exchanges. None if the model is shown all.
    window: int | None

    @classmethod
    def of(cls, node: Node, parameters: JsonObject, turn: NodeRun) -> "Memory":
        chats, key = turn.replay.state(Chats), (node.role, _session(node, parameters, turn))
        if key not in chats:
            chats[key] = _given(turn.replay.variables["inputs"].get("memory") or [])
        length = to_text(parameters.get("contextWindowLength", 5))
        has_window = node.version >= _WINDOW_SINCE.get(node.role, float("inf"))
        # A length of 0 cuts nothing off.
        return cls(chats[key], int(length) or None if has_window and length.isdecimal() else None)

    def recalled(self) -> list[Said]:
        return self.chat[-2 * self.window :] if self.window else self.chat[:]

    def keep(self, prompt: str, answer: str) -> None:
        self.chat.extend(zip(_ROLES, (prompt, answer), strict=True))


def _session(node: Node, parameters: JsonObject, turn: NodeRun) -> str:
    is_chosen = node.get("sessionIdType") == "customKey"
    if is_chosen or ("sessionKey" in node.parameters and "sessionIdType" not in node.parameters):
        session = parameters.get("sessionKey")
    else:
        session = turn.batch.items[0].json.get("sessionId") or _of_the_chat(turn)
    if session in (None, "") and (is_chosen or node.version >= 1.2):
        cause = "its session key is empty" if is_chosen else "the item has no `sessionId`"
        raise StepFailed(f"`{node.name}` has no session: {cause}")
    return to_text(session)


def _of_the_chat(turn: NodeRun) -> Json:
    """A chat trigger always gives one, even where its fixture leaves it out."""
    nodes = turn.flow.graph.nodes.values()
    trigger = next((node.name for node in nodes if node.role in CHAT_TRIGGERS), None)
    steps = turn.replay.variables["steps"]
    return trigger and (dig(steps, trigger, "output", 0, "sessionId") or trigger)


def _given(messages: Json) -> list[Said]:
    if not isinstance(messages, list) or not all(
        dig(message, "role") in _ROLES and "content" in message for message in messages
    ):
        example = "`memory: [{role: user, content: …}, {role: assistant, content: …}]`"
        raise CannotEvaluate(f"`inputs.memory` has to be a list of messages, such as {example}")
    return [(message["role"], to_text(message["content"])) for message in messages]
