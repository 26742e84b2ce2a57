"""A fake model's reply as server-sent events. Text and arguments come in two pieces."""

import json

from tests.support import model_bedrock, model_gemini


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(body, request):
    [choice] = body["choices"]
    message = choice["message"]
    head = {key: body[key] for key in ("id", "created", "model")}
    head["object"] = "chat.completion.chunk"

    def chunk(delta, finish=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant"})
    for key in ("content", "refusal"):
        yield from (chunk({key: piece}) for piece in _halves(message[key] or "") if piece)
    for index, call in enumerate(message.get("tool_calls", ())):
        first, rest = _halves(call["function"]["arguments"])
        opening = call | {"index": index, "function": call["function"] | {"arguments": first}}
        yield chunk({"tool_calls": [opening]})
        yield chunk({"tool_calls": [{"index": index, "function": {"arguments": rest}}]})
    yield chunk({}, choice["finish_reason"])
    if request.body.get("stream_options", {}).get("include_usage"):
        yield head | {"choices": [], "usage": body["usage"]}


def _response_events(body):
    yield "created", {"response": body | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(body["output"]):
        at = {"output_index": index, "item_id": item.get("id", "fc_1")}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}
        yield (
            "output_item.added",
            {"output_index": index, "item": item | empty.get(item["type"], {})},
        )
        if item["type"] == "function_call":
            for piece in _halves(item["arguments"]):
                yield "function_call_arguments.delta", at | {"delta": piece}
        for part in (part for part in item.get("content", ()) if "text" in part):
            at["content_index"] = 0
            yield "content_part.added", at | {"part": part | {"text": ""}}
            for piece in _halves(part["text"]):
                yield "output_text.delta", at | {"delta": piece, "logprobs": []}
        yield "output_item.done", {"output_index": index, "item": item}
    yield body["status"], {"response": body}


def _responses(body, request):
    for number, (name, event) in enumerate(_response_events(body)):
        yield {"type": f"response.{name}", "sequence_number": number} | event


def _messages(body, request):
    usage = body["usage"]
    opening = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(body["content"]):
        empty, deltas = {}, []
        if block["type"] == "text":
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in _halves(block["text"])]
        elif block["type"] == "tool_use":
            empty, pieces = {"input": {}}, _halves(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": body["stop_reason"]}
    written = {"input_tokens": None, "output_tokens": usage["output_tokens"]}
    yield {"type": "message_delta", "delta": ending, "usage": written}
    yield {"type": "message_stop"}


def as_events(body, request):
    if dialect := {"gemini": model_gemini, "bedrock": model_bedrock}.get(request.format):
        return dialect.events(body)
    writers = {"openai": _chat, "openai-responses": _responses, "anthropic": _messages}
    return writers[request.format](body, request)


def as_text(events, request):
    if request.format == "gemini":
        return "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events)
    if request.format == "openai":
        return "".join(f"data: {data}\n\n" for data in [*map(json.dumps, events), "[DONE]"])
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
