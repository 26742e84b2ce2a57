"""What a span says in OpenTelemetry's GenAI conventions, OpenLLMetry's or OpenInference's."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from evalbot.json_text import strict_json
from evalbot.records.importing.traces.span import Span, parsed
from evalbot.values import Json, JsonObject, to_text

_CHATS = ("chat", "generate_content", "text_completion", "completion")


@dataclass(frozen=True)
class ToolUse:
    id: str | None
    name: str
    args: Json
    answer: Json = None
    error: str | None = None


@dataclass(frozen=True)
class Message:
    role: str
    text: str = ""
    requests: list[ToolUse] = field(default_factory=list)
    # By the id of the request.
    answers: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class TracedCall:
    model: str | None
    sent: list[Message]
    # None where the trace was taken without its content.
    reply: Message | None
    input_tokens: int
    output_tokens: int

    def last_said(self, *roles: str) -> str | None:
        return next((m.text for m in reversed(self.sent) if m.role in roles and m.text), None)


def is_model_call(span: Span) -> bool:
    kinds = span.first("gen_ai.operation.name"), span.first("llm.request.type")
    return span.first("openinference.span.kind") == "LLM" or any(k in _CHATS for k in kinds)


def model_call(span: Span) -> TracedCall:
    sent = [
        *_with_parts([{"role": "system", "parts": _list(span, "gen_ai.system_instructions")}]),
        *_with_parts(_list(span, "gen_ai.input.messages")),
        *map(_openllmetry, _numbered(span.attributes, "gen_ai.prompt")),
        *map(_openinference, _numbered(span.attributes, "llm.input_messages")),
    ]
    replies = [
        *_with_parts(_list(span, "gen_ai.output.messages")),
        *map(_openllmetry, _numbered(span.attributes, "gen_ai.completion")),
        *map(_openinference, _numbered(span.attributes, "llm.output_messages")),
    ]
    model = span.first("gen_ai.request.model", "llm.model_name", "gen_ai.response.model")
    # The Responses API gives its reasoning and each tool call as a message of its own.
    reply = Message(
        "assistant",
        next((reply.text for reply in replies if reply.text), ""),
        [request for reply in replies for request in reply.requests],
    )
    return TracedCall(
        str(model) if model else None,
        sent,
        reply if replies else None,
        _tokens(span, "input", "prompt"),
        _tokens(span, "output", "completion"),
    )


def tool_use(span: Span) -> ToolUse | None:
    kind = span.first("openinference.span.kind", "traceloop.span.kind", "gen_ai.operation.name")
    if kind not in ("TOOL", "tool", "execute_tool"):
        return None
    name = span.first("gen_ai.tool.name", "tool.name", "traceloop.entity.name") or span.name
    call_id = span.first("gen_ai.tool.call.id", "tool_call.id")
    return ToolUse(call_id, str(name), input_of(span), output_of(span), span.error)


def input_of(span: Span) -> Json:
    given = parsed(span.first("traceloop.entity.input"))
    if isinstance(given, dict) and given.keys() == {"args", "kwargs"}:
        return given["kwargs"] or (given["args"][0] if len(given["args"]) == 1 else None)
    return given or parsed(span.first("gen_ai.tool.call.arguments", "input.value"))


def output_of(span: Span) -> Json:
    return parsed(span.first("gen_ai.tool.call.result", "traceloop.entity.output", "output.value"))


def names_of(span: Span) -> list[str]:
    """A span's own name, and that of the agent or task that it stands for."""
    is_agent = span.first("gen_ai.operation.name") == "invoke_agent"
    agent = span.first("gen_ai.agent.name") if is_agent else None
    return [span.name, *(str(n) for n in (agent, span.first("traceloop.entity.name")) if n)]


def _tokens(span: Span, name: str, older_name: str) -> int:
    names = f"gen_ai.usage.{name}_tokens", f"gen_ai.usage.{older_name}_tokens"
    return int(span.first(*names, f"llm.token_count.{older_name}") or 0)


def _list(span: Span, name: str) -> list[JsonObject]:
    value = span.first(name) or []
    if name.endswith("instructions") and isinstance(parsed(value), str):
        return [{"type": "text", "content": value}]
    try:
        return list(strict_json(value) if isinstance(value, str) else value)
    except ValueError:
        raise ValueError(f"`{name}` is cut off, or not JSON") from None


def _with_parts(messages: list[JsonObject]) -> Iterator[Message]:
    for message in messages:
        parts = message.get("parts") or []
        yield Message(
            message.get("role", ""),
            "".join(part["content"] for part in parts if part["type"] == "text"),
            [
                ToolUse(part.get("id"), part["name"], parsed(part.get("arguments")))
                for part in parts
                if part["type"] == "tool_call"
            ],
            {
                part.get("id"): parsed(part.get("response", part.get("result")))
                for part in parts
                if part["type"] == "tool_call_response"
            },
        )


def _openllmetry(message: JsonObject) -> Message:
    requests = [
        ToolUse(call.get("id"), call["name"], parsed(call.get("arguments")))
        for call in _numbered(message, "tool_calls")
    ]
    return _message(message, message.get("content"), requests)


def _openinference(attributes: JsonObject) -> Message:
    message = {key.removeprefix("message."): value for key, value in attributes.items()}
    parts = (part.get("message_content.text", "") for part in _numbered(message, "contents"))
    requests = [
        ToolUse(
            call.get("tool_call.id"),
            call["tool_call.function.name"],
            parsed(call.get("tool_call.function.arguments")),
        )
        for call in _numbered(message, "tool_calls")
    ]
    return _message(message, message.get("content") or "".join(parts), requests)


def _message(message: JsonObject, content: Json, requests: list[ToolUse]) -> Message:
    if call_id := message.get("tool_call_id"):
        return Message("tool", answers={call_id: parsed(content)})
    return Message(message.get("role", ""), "" if content is None else to_text(content), requests)


def _numbered(attributes: JsonObject, prefix: str) -> list[JsonObject]:
    """The list that was flattened into `prefix.0.key`, `prefix.1.key` and so on."""
    items: dict[int, JsonObject] = {}
    start = f"{prefix}."
    for name, value in attributes.items():
        if name.startswith(start):
            number, _, key = name.removeprefix(start).partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[key] = value
    return [items[number] for number in sorted(items)]
