"""Amazon Bedrock's Converse API."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from urllib.parse import quote

from pydantic.alias_generators import to_camel

from evalbot.errors import CannotEvaluate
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
from evalbot.models.reply_text import without_thinking
from evalbot.models.tokens import Tokens, count
from evalbot.models.wire import events, messages, reading
from evalbot.models.wire.format import Outgoing, bearer
from evalbot.models.wire.stops import stop_in
from evalbot.models.wire.tools import Toolbox
from evalbot.privacy.known import KNOWN
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, dig, to_json, to_text

PATHS = re.compile(r"/model/(?P<model>\w([\w.:-]|%3[Aa]|%2[Ff](?=\w))*)/converse(-stream)?$")
HEADERS: list[str] = []
FORMAT_KEYS = ["outputConfig", "textFormat"]
STREAM_TYPE = events.BINARY
_INFERENCE = ("maxTokens", "temperature", "topP", "stopSequences")
# Any other parameter is the model's own, and goes in `additionalModelRequestFields`.
_TOP_LEVEL = (
    *("inferenceConfig", "toolConfig", "outputConfig", "guardrailConfig", "performanceConfig"),
    *("additionalModelRequestFields", "serviceTier", "requestMetadata"),
)
_FILES = ("image", "document", "video", "audio")


def path(model: str) -> str:
    return f"/model/{quote(model, safe='')}/converse"


def authorise(request: Outgoing) -> dict[str, str]:
    """An API key is sent. A secret access key only signs."""
    if request.key_variable != "AWS_SECRET_ACCESS_KEY":
        return bearer(request)
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials
    from yarl import URL

    def setting(name: str) -> str:
        return request.environ.get(f"AWS_{name}", "").strip()

    url = URL(request.url)  # As it will be sent.
    in_host = re.search(r"\.([a-z]{2}(-[a-z]+)+-\d+)\.", url.host or "")
    region = in_host[1] if in_host else setting("REGION") or setting("DEFAULT_REGION")
    if not (region and setting("ACCESS_KEY_ID")):
        raise CannotEvaluate("AWS_SECRET_ACCESS_KEY needs AWS_ACCESS_KEY_ID and AWS_REGION too")
    # AWS repeats it when it refuses a signature.
    KNOWN.add(setting("SESSION_TOKEN"))
    credentials = Credentials(setting("ACCESS_KEY_ID"), request.key, setting("SESSION_TOKEN"))
    signed = AWSRequest("POST", str(url), data=request.data)
    SigV4Auth(credentials, "bedrock", region).add_auth(signed)
    return {name.lower(): value for name, value in signed.headers.items()}


def cap_name(model: Model) -> str:
    return "maxTokens"


def output_format(schema: JsonObject) -> JsonObject | None:
    """Bedrock enforces the same part of JSON Schema as Anthropic."""
    if not (closed := messages.output_format(schema)):
        return None
    named = {"name": "output", "schema": to_json(closed["schema"])}
    return {"type": "json_schema", "structure": {"jsonSchema": named}}


def write(request: Request, params: JsonObject, tools: Toolbox) -> JsonObject:
    body = {name: value for name, value in params.items() if name in _TOP_LEVEL}

    def put(section: str, name: str, value: Json) -> None:
        body[section] = reading.mapping(body.get(section)) | {name: value}

    for name, value in params.items():
        if name == "stop":
            put("inferenceConfig", "stopSequences", [value] if isinstance(value, str) else value)
        elif to_camel(name) in _INFERENCE:
            put("inferenceConfig", to_camel(name), value)
        elif name not in _TOP_LEVEL:
            put("additionalModelRequestFields", name, value)
    if request.schema is not None:
        put("outputConfig", "textFormat", output_format(request.schema))
    if request.system:
        body["system"] = [{"text": request.system}]
    if request.tools:
        offered = [
            {"toolSpec": tool | {"inputSchema": {"json": tool["inputSchema"]}}}
            for tool in tools.described("inputSchema")
        ]
        put("toolConfig", "tools", [*(dig(body, "toolConfig", "tools") or ()), *offered])
    return body | {"messages": _alternating(request.messages)}


def _alternating(conversation: Iterable[Message]) -> list[JsonObject]:
    """The API refuses an empty message, two in a row of one role, and documents of one name."""
    turns: list[JsonObject] = []
    for number, message in enumerate(conversation, 1):
        role = "assistant" if isinstance(message, Reply) else "user"
        blocks = _blocks(message, number)
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    return turns


def _blocks(message: Message, number: int) -> list[JsonObject]:
    if isinstance(message, str):
        return [{"text": message}]
    if isinstance(message, Parts):
        return [_block(part, f"document {number}-{i}") for i, part in enumerate(message.parts, 1)]
    if isinstance(message, Reply):
        blocks = message.native or [{"text": message.text}]
        return [block for block in blocks if block.get("text", "other").strip()]
    results: list[JsonObject] = [{"toolUseId": answer.id} for answer in message]
    for result, answer in zip(results, message, strict=True):
        _put_answer(result, answer.text, answer.failed)
    return [{"toolResult": result} for result in results]


def _block(part: str | Attachment, name: str) -> JsonObject:
    if isinstance(part, str):
        return {"text": part}
    file = {"format": part.media_type.partition("/")[2], "source": {"bytes": part.base64}}
    return {"image": file} if part.is_image else {"document": file | {"name": name}}


def _put_answer(result: JsonObject, text: str, failed: bool) -> None:
    """Only some models take a `status`, so it is set only where the app has set one."""
    result["content"] = [{"text": text if text.strip() else to_json(text)}]
    if "status" in result:
        result["status"] = "error" if failed else "success"


def read_request(model: str, body: JsonObject) -> Asked:
    config = reading.mapping(body.get("toolConfig"))
    specs = reading.objects([tool.get("toolSpec") for tool in reading.objects(config.get("tools"))])
    tools = [t for spec in specs for t in reading.offered(spec, dig(spec, "inputSchema", "json"))]
    flat = body | reading.mapping(body.get("inferenceConfig")) | config
    params = reading.params_in(flat, "messages", "system", "inferenceConfig", "toolConfig")
    return Asked(model, params, tuple(_said_in(body)), tuple(tools))


def _said_in(body: JsonObject) -> Iterator[Said]:
    yield from reading.said("system", _words(reading.objects(body.get("system"))))
    for message in reading.objects(body.get("messages")):
        blocks = reading.objects(message.get("content"))
        yield from reading.said(message.get("role"), _words(blocks), _calls(blocks))
        for result in reading.objects([block.get("toolResult") for block in blocks]):
            match result.get("content"):
                case [{"json": value}]:
                    pass
                case content:
                    value = reading.answer_in(content)
            call_id, failed = str(result.get("toolUseId")), result.get("status") == "error"
            put = partial(_put_answer, result)
            yield Said.answering(PlacedToolAnswer(call_id, value, failed, put))


def _words(blocks: list[JsonObject]) -> str:
    found = []
    for block in blocks:
        found.append(to_text(block.get("text") or dig(block, "guardContent", "text", "text") or ""))
        found += [f"[{kind}]" for kind in _FILES if kind in block]
    return "\n".join(filter(None, found))


def _calls(blocks: list[JsonObject]) -> Iterator[ToolRequest]:
    for use in reading.objects([block.get("toolUse") for block in blocks]):
        if use.get("type") != "server_tool_use":
            yield from reading.called(use.get("toolUseId"), use.get("name"), use.get("input"))


def calls_in(body: JsonObject) -> Iterator[ToolRequest]:
    return _calls(reading.objects(dig(body, "output", "message", "content")))


def read(body: Json, tools: Toolbox) -> Reply:
    blocks = body["output"]["message"]["content"]
    cited = (dig(block, "citationsContent", "content") or [block] for block in blocks)
    text = without_thinking("".join(part.get("text", "") for parts in cited for part in parts))
    requests = tuple(tools.request(call.id, call.name, call.args) for call in _calls(blocks))
    has_more = any(block.keys() - {"text", "reasoningContent"} for block in blocks)
    return Reply(text, stop_in(body, "stopReason"), requests, blocks, has_more)


def assemble(stream: Iterable[JsonObject]) -> JsonObject:
    whole: JsonObject = {}
    blocks: dict[int, JsonObject] = {}
    for event in stream:
        match event:
            case {"contentBlockStart": {"contentBlockIndex": index, "start": start}}:
                blocks[index] = dict(start)
            case {"contentBlockDelta": {"contentBlockIndex": index, "delta": {"text": text}}}:
                blocks[index] = {"text": blocks.get(index, {}).get("text", "") + text}
            case {"contentBlockDelta": {"contentBlockIndex": index, "delta": {"toolUse": piece}}}:
                use = blocks[index]["toolUse"]
                blocks[index]["toolUse"] = use | {"input": use.get("input", "") + piece["input"]}
            case {"messageStop": more} | {"metadata": more}:
                whole |= more
    if "stopReason" not in whole:
        raise Unfinished(events.BROKEN)
    return whole | {"output": {"message": {"content": list(blocks.values())}}}


def tokens(body: Json) -> Tokens:
    """`inputTokens` leaves out what the prompt cache read or wrote."""
    used = partial(count, body, "usage")
    read_back, written = used("cacheReadInputTokens"), used("cacheWriteInputTokens")
    details = reading.objects(dig(body, "usage", "cacheDetails"))
    for_an_hour = min(
        written, sum(count(d, "inputTokens") for d in details if d.get("ttl") == "1h")
    )
    return Tokens(
        used("inputTokens") + read_back + written,
        used("outputTokens"),
        cache_read=read_back,
        cache_write=written - for_an_hour,
        cache_write_1h=for_an_hour,
    )
