"""Reads the list of messages that an app returns, as the usual frameworks shape it."""

from evalbot.errors import StepFailed
from evalbot.values import Json, JsonObject

_PERSON = ("user", "human", "request")
_APP = ("assistant", "ai", "model", "response", "AIMessageChunk")


def messages_in(result: Json) -> list[JsonObject] | None:
    """Takes a list, `{messages: […]}` or one message. None for anything else."""
    found = result.get("messages", [result]) if isinstance(result, dict) else result
    if not (isinstance(found, list) and all(isinstance(item, dict) for item in found)):
        return None
    return found if any(_speaker(item) in (*_PERSON, *_APP) for item in found) else None


def continued(chat: list[JsonObject], returned: list[JsonObject]) -> list[JsonObject]:
    """An app returns the whole chat, perhaps trimmed, or only what it adds."""
    return returned if any(map(_is_the_persons, returned)) else [*chat, *returned]


def answer_in(chat: list[JsonObject]) -> str:
    """The last thing that the app said since the person wrote."""
    answers: list[str] = []
    for message in chat:
        if _is_the_persons(message):
            answers = []
        elif _speaker(message) in _APP:
            answers.append(_text(message))
    if not answers:
        raise StepFailed("the messages that it returned hold no answer to the last one")
    return next(filter(None, reversed(answers)), "")


def _speaker(message: JsonObject) -> Json:
    return message.get("role") or message.get("type") or message.get("kind")


def _is_the_persons(message: JsonObject) -> bool:
    """Some formats give a tool's answer the person's role."""
    return _speaker(message) in _PERSON and bool(_text(message))


def _text(message: JsonObject) -> str:
    content = message.get("content") or message.get("parts") or ""
    parts = content if isinstance(content, list) else [content]
    return "".join(map(_words, parts))


def _words(part: Json) -> str:
    match part:
        case str(text) | {"part_kind": "text" | "user-prompt", "content": str(text)}:
            return text
        case {"text": str(text)} if not part.get("thought") and part.get("type") != "reasoning":
            return text
    return ""
