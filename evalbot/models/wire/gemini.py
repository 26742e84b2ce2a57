"""Google's Gemini API: `generateContent`."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from urllib.parse import quote

from pydantic.alias_generators import to_camel, to_snake

from evalbot.models.call import Unfinished
from evalbot.models.conversation import (
    Asked,
    Attachment,
    Message,
    Parts,
    PlacedToolAnswer,
    Reply,
    Request,
    Said,
    ToolRequest,
)
from evalbot.models.tokens import Tokens, count
from evalbot.models.wire import events, reading
from evalbot.models.wire.format import Outgoing
from evalbot.models.wire.stops import stop_in
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, dig, to_text

PATHS = re.compile(
    r"/models/(?P<model>\w[\w.-]*):(generateContent|streamGenerateContent"
    r"|(?P<other>embedContent|batchEmbedContents))$"
)
HEADERS: list[str] = []
FORMAT_KEYS = ["responseMimeType"]
STREAM_TYPE = events.TEXT
# Every other parameter belongs in `generationConfig`.
_TOP_LEVEL = ("safetySettings", "toolConfig", "tools", "cachedContent", "serviceTier", "store")


def path(model: str) -> str:
    return f"/models/{quote(model.removeprefix('models/'), safe='')}:generateContent"


def authorise(request: Outgoing) -> dict[str, str]:
    return {"x-goog-api-key": request.key} if request.key else {}


def cap_name(model: Model) -> str:
    return "maxOutputTokens"


def output_format(schema: JsonObject) -> JsonObject | None:
    return {"responseMimeType": "application/json", "responseJsonSchema": schema}


def write(request: Request, params: JsonObject, tools: Toolbox) -> JsonObject:
    config = {to_camel(name): value for name, value in params.items()}
    body = {name: config.pop(name) for name in _TOP_LEVEL if name in config}
    config = reading.mapping(config.pop("generationConfig", None)) | config
    if stop := config.pop("stop", None):
        config["stopSequences"] = [stop] if isinstance(stop, str) else stop
    if request.schema is not None:
        config |= output_format(request.schema) or {}
    if config:
        body["generationConfig"] = config
    if request.system:
        body["systemInstruction"] = {"parts": [{"text": request.system}]}
    if request.tools:
        declared = {"functionDeclarations": list(tools.described("parametersJsonSchema"))}
        body["tools"] = [*body.get("tools", ()), declared]
    return body | {"contents": list(_contents(request.messages))}


def _contents(messages: Iterable[Message]) -> Iterator[JsonObject]:
    calls: dict[str, JsonObject] = {}
    for message in messages:
        if isinstance(message, Reply):
            # Its parts hold the signatures of its thoughts, which the next turn needs.
            parts = message.native or ([{"text": message.text}] if message.text else [])
            calls = _calls_by_id(parts)
        elif isinstance(message, str):
            parts = [{"text": message}]
        elif isinstance(message, Parts):
            parts = list(map(_part, message.parts))
        else:
            parts = []
            for answer in message:
                named = {key: v for key, v in calls[answer.id].items() if key in ("id", "name")}
                _put_answer(named, answer.text, answer.failed)
                parts.append({"functionResponse": named})
        if parts:
            yield {"role": "model" if isinstance(message, Reply) else "user", "parts": parts}


def _part(part: str | Attachment) -> JsonObject:
    if isinstance(part, str):
        return {"text": part}
    return {"inlineData": {"mimeType": part.media_type, "data": part.base64}}


def _put_answer(response: JsonObject, text: str, failed: bool) -> None:
    response["response"] = {"error" if failed else "output": reading.parsed(text)}


def _calls_by_id(parts: list[JsonObject]) -> dict[str, JsonObject]:
    """Older models give their calls no id."""
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    return {call.get("id") or f"call_{index}": call for index, call in enumerate(calls)}


def _get(holder: Json, name: str) -> Json:
    """The API takes each name in camel case and in snake case, and SDKs use both."""
    return dig(holder, name, default=dig(holder, to_snake(name)))


def _list(value: Json) -> list[JsonObject]:
    """It also takes one object for a list of them."""
    return reading.objects([value] if isinstance(value, dict) else value)


def read_request(model: str, body: JsonObject) -> Asked:
    tools = _list(body.get("tools"))
    offered = [
        found
        for tool in tools
        for each in _list(_get(tool, "functionDeclarations"))
        for found in reading.offered(
            each, _get(each, "parametersJsonSchema") or each.get("parameters")
        )
    ]
    params = {to_camel(name): value for name, value in body.items()}
    params |= reading.mapping(params.pop("generationConfig", None))
    params = reading.params_in(params, "contents", "systemInstruction")
    has_mcp = any(_get(tool, "mcpServers") for tool in tools)
    return Asked(model, params, tuple(_said_in(body)), tuple(offered), has_mcp)


def _said_in(body: JsonObject) -> Iterator[Said]:
    yield from reading.said("system", _words(_list(dig(_get(body, "systemInstruction"), "parts"))))
    waiting: list[ToolRequest] = []
    for content in _list(body.get("contents")):
        parts = _list(content.get("parts"))
        calls = list(_calls(parts))
        waiting = [*calls] or waiting
        yield from reading.said(content.get("role") or "user", _words(parts), calls)
        for response in reading.objects([_get(part, "functionResponse") for part in parts]):
            yield Said.answering(_placed(response, waiting))


def _placed(response: JsonObject, waiting: list[ToolRequest]) -> PlacedToolAnswer:
    """Without an id, it answers the first of the waiting calls that has its name."""
    own = ToolRequest(str(response.get("id") or ""), str(response.get("name")), {})
    call = next((c for c in waiting if c.name == own.name and own.id in (c.id, "")), own)
    if call is not own:
        waiting.remove(call)
    value = response.get("response")
    keys = list(reading.mapping(value))
    if keys in (["output"], ["result"], ["error"]):
        value = reading.parsed(value[keys[0]])  # type: ignore[index]
    put = partial(_put_answer, response)
    return PlacedToolAnswer(call.id, value, keys == ["error"], put, call)


def _words(parts: list[JsonObject]) -> str:
    found = []
    for part in parts:
        if file := _get(part, "inlineData") or _get(part, "fileData"):
            found.append(f"[{_get(file, 'mimeType') or 'file'}]")
        elif part.get("text") and not part.get("thought"):
            found.append(to_text(part["text"]))
    return "\n".join(found)


def _calls(parts: list[JsonObject]) -> Iterator[ToolRequest]:
    for call in reading.objects([_get(part, "functionCall") for part in parts]):
        yield from reading.called(call.get("id"), call.get("name"), call.get("args"))


def calls_in(body: JsonObject) -> Iterator[ToolRequest]:
    for candidate in reading.objects(body.get("candidates"))[:1]:
        yield from _calls(reading.objects(dig(candidate, "content", "parts")))


def read(body: Json, tools: Toolbox) -> Reply:
    if blocked := dig(body, "promptFeedback", "blockReason"):
        return Reply(f"the prompt was blocked ({blocked})", "refused")
    if not body["candidates"]:
        raise Unfinished("an empty reply")
    stop, *_ = (stop_in(candidate, "finishReason") for candidate in body["candidates"])
    parts = (body["candidates"][0].get("content") or {}).get("parts") or []
    text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
    requests = tuple(
        tools.request(call_id, call["name"], call.get("args"))
        for call_id, call in _calls_by_id(parts).items()
    )
    has_more = any(part.keys() - {"text", "thought", "thoughtSignature"} for part in parts)
    return Reply(text, stop, requests, parts, has_more)


def assemble(chunks: Iterable[JsonObject]) -> JsonObject:
    whole: JsonObject = {}
    parts: list[JsonObject] = []
    finish = None
    for chunk in chunks:
        whole |= chunk
        for candidate in chunk.get("candidates") or ():
            if not candidate.get("index"):
                parts += (candidate.get("content") or {}).get("parts") or ()
                finish = candidate.get("finishReason") or finish
    if finish is None and not dig(whole, "promptFeedback", "blockReason"):
        raise Unfinished(events.BROKEN)
    return whole | {"candidates": [{"content": {"parts": parts}, "finishReason": finish}]}


def tokens(body: Json) -> Tokens:
    """Thoughts are billed as output, and what Google's own tools found as input."""
    used = partial(count, body, "usageMetadata")
    return Tokens(
        used("promptTokenCount") + used("toolUsePromptTokenCount"),
        used("candidatesTokenCount") + used("thoughtsTokenCount"),
        cache_read=used("cachedContentTokenCount"),
    )
