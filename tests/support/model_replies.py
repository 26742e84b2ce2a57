"""What a fake model can do, and how each wire format spells it."""

import json
from dataclasses import dataclass, field

from tests.support import model_bedrock, model_gemini

USAGE = (20, 10)


@dataclass
class Say:
    """`stop` is a `Reply.stop`; only Anthropic has "paused" and "discarded"."""

    text: str
    stop: str = "done"
    thinking: str | None = None
    # Input and output tokens; None to report none.
    usage: tuple[int, int] | None = USAGE
    delay: float = 0
    calls: tuple = ()


def UseTools(*calls, text="", **options):
    """Each call is a wire name and its arguments: a dict, or raw text (not for Anthropic)."""
    return Say(text, calls=calls, **options)


@dataclass
class Fail:
    """Any response at all, sent as it is: `body` is text or JSON."""

    status: int
    body: object = None
    headers: dict = field(default_factory=dict)
    delay: float = 0


@dataclass
class Drop:
    """Closes the connection without a reply."""

    delay: float = 0


def _calls(say, request):
    for index, (name, args) in enumerate(say.calls, len(request.tool_answers) + 1):
        yield f"call_{index}", name, args if isinstance(args, str) else json.dumps(args)


def _chat(say, request):
    thought = f"<think>{say.thinking}</think>\n\n" if say.thinking else ""
    message = {"role": "assistant", "content": thought + say.text, "refusal": None}
    message["annotations"] = []
    if say.stop == "refused":
        message |= {"content": None, "refusal": say.text}
    if say.calls:
        message["content"] = message["content"] or None
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": args}}
            for call_id, name, args in _calls(say, request)
        ]
    done = "tool_calls" if say.calls else "stop"
    finish = {"done": done, "refused": "stop", "cut_off": "length"}[say.stop]
    used_in, used_out = say.usage or USAGE
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": request.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": used_in,
            "completion_tokens": used_out,
            "total_tokens": used_in + used_out,
        },
    }


def _responses(say, request):
    status = {"done": "completed", "refused": "completed", "cut_off": "incomplete"}[say.stop]
    output = []
    if say.thinking:
        summary = [{"type": "summary_text", "text": say.thinking}]
        output.append(
            {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed"}
        )
    if say.text or not say.calls:
        part = {"type": "output_text", "text": say.text, "annotations": []}
        if say.stop == "refused":
            part = {"type": "refusal", "refusal": say.text}
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": status}
        phase = "commentary" if say.calls else "final_answer"
        output.append(message | {"content": [part], "phase": phase})
    output += [
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": args}
        for call_id, name, args in _calls(say, request)
    ]
    used_in, used_out = say.usage or USAGE
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": request.model,
        "status": status,
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": used_in,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": used_out,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": used_in + used_out,
        },
    }


def _messages(say, request):
    content = []
    if say.thinking:
        content.append({"type": "thinking", "thinking": say.thinking, "signature": "signed"})
    if say.text:
        content.append({"type": "text", "text": say.text})
    content += [
        {"type": "tool_use", "id": call_id, "name": name, "input": json.loads(args or "{}")}
        for call_id, name, args in _calls(say, request)
    ]
    reasons = {
        "done": "tool_use" if say.calls else "end_turn",
        "cut_off": "max_tokens",
        "refused": "refusal",
        "paused": "pause_turn",
        "discarded": "schema_enforcement_failed",
    }
    used_in, used_out = say.usage or USAGE
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content,
        "stop_reason": reasons[say.stop],
        "usage": {"input_tokens": used_in, "output_tokens": used_out},
    }


def _embeddings(say, request):
    texts = request.body["input"]
    vectors = [[float(len(text)), 1.0] for text in ([texts] if isinstance(texts, str) else texts)]
    used_in, _ = say.usage or USAGE
    return {
        "object": "list",
        "model": request.model,
        "data": [
            {"object": "embedding", "index": i, "embedding": v} for i, v in enumerate(vectors)
        ],
        "usage": {"prompt_tokens": used_in, "total_tokens": used_in},
    }


def spell(say, request):
    writers = {"openai": _chat, "openai-responses": _responses, "anthropic": _messages}
    writers |= {"gemini": model_gemini.spell, "gemini-embeddings": model_gemini.spell_embeddings}
    writers |= {"bedrock": model_bedrock.spell}
    return (writers | {"embeddings": _embeddings})[request.format](say, request)
