"""Renders a step's `messages`."""

import base64
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from evalbot import templates
from evalbot.errors import CannotEvaluate, StepFailed
from evalbot.json_text import parse_json
from evalbot.models.conversation import Attachment, Message, Parts, Reply
from evalbot.repo.version import BadFile, Version
from evalbot.spec.messages import Messages, possible_paths, read_attachment
from evalbot.values import Json, JsonObject, dig, to_json
from evalbot.wording import shorten

_DATA_URL = re.compile(r"data:(image/\w+|application/pdf);base64,(.+)", re.S)
_Said = tuple[str, list[str | Attachment]]


def rendered(
    messages: Messages, variables: JsonObject, version: Version
) -> tuple[list[str], list[Message]]:
    """What the system says, and the conversation."""
    said = (
        _given(templates.render_value(messages.strip(), variables))
        if isinstance(messages, str)
        else _written(messages, variables, version)
    )
    system, conversation = [], list[Message]()
    for role, parts in said:
        text = "\n".join(part for part in parts if isinstance(part, str))
        if role in ("system", "developer"):
            system.append(text)
        elif role == "assistant":
            conversation.append(Reply(text))
        elif any(isinstance(part, Attachment) for part in parts):
            conversation.append(Parts(tuple(part for part in parts if part)))
        else:
            conversation.append(text)
    return system, conversation


def _written(messages: Messages, variables: JsonObject, version: Version) -> Iterator[_Said]:
    assert isinstance(messages, list)
    for message in messages:
        parts = [
            templates.render(part, variables)
            if isinstance(part, str)
            else _attached(part.file, variables, version)
            for part in message.parts
        ]
        yield message.role, parts


def _attached(template: str, variables: JsonObject, version: Version) -> Attachment:
    path = posixpath.normpath(templates.render(template, variables))
    try:
        media_type, data = read_attachment(path, version)
    except BadFile as error:
        raise CannotEvaluate(f"`messages`: {error}") from None
    if "{" in template and path not in possible_paths(template, version):
        raise CannotEvaluate(f"`messages`: `{path}` is not among the files that `{template}` names")
    return Attachment(posixpath.basename(path), media_type, base64.b64encode(data).decode())


def _given(value: Json) -> Iterator[_Said]:
    """Messages from an expression are data: they are not templates, and name no files."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = parse_json(value)
    if not isinstance(value, list):
        raise StepFailed(f"`messages` gives {shorten(to_json(value), 100)}, which is not a list")
    for number, message in enumerate(value, 1):
        role, content = dig(message, "role"), dig(message, "content")
        parts = [
            _part(each, role) for each in (content if isinstance(content, list) else [content])
        ]
        if role not in ("system", "developer", "user", "assistant") or None in parts:
            raise StepFailed(
                f"message {number} of `messages` needs a `role` (system, user or assistant) and "
                f"text as its `content`: {shorten(to_json(message), 100)}"
            )
        yield role, [part for part in parts if part is not None]


def _part(part: Json, role: Json) -> str | Attachment | None:
    match part:
        case str(text) | {"text": str(text)}:
            return text
        case {"image_url": {"url": str(url)}} | {"file": {"file_data": str(url)}} if role == "user":
            if found := _DATA_URL.fullmatch(url):
                return Attachment(f"file.{found[1].partition('/')[2]}", found[1], found[2])
    return None
