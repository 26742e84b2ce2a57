"""The fake model in Gemini's format, held to the types of Google's SDK."""

import json

PATH = "/v1beta/models/{model}:{verb:generateContent|streamGenerateContent}"
EMBEDDINGS_PATH = "/v1beta/models/{model}:{verb:embedContent|batchEmbedContents}"
_FINISH = {
    "done": "STOP",
    "cut_off": "MAX_TOKENS",
    "refused": "SAFETY",
    "discarded": "MALFORMED_FUNCTION_CALL",
}


def as_chat(body):
    """The request as chat completions would have it. Calls and answers are numbered in order."""
    messages, calls, answers = [], 0, 0
    for content in [body.get("systemInstruction", {}) | {"role": "system"}, *body["contents"]]:
        parts = content.get("parts", ())
        role = {"model": "assistant"}.get(content["role"], content["role"])
        said = [part for part in parts if "text" in part or "inlineData" in part]
        messages += [{"role": role, "content": said}] if said else []
        for part in parts:
            if "functionCall" in part:
                calls += 1
                messages.append({"role": role, "content": [{"type": "tool_use", "id": calls}]})
            if "functionResponse" in part:
                answers += 1
                [value] = part["functionResponse"]["response"].values()
                text = value if isinstance(value, str) else json.dumps(value)
                messages.append({"role": "tool", "tool_call_id": answers, "content": text})
    tools = [
        each for tool in body.get("tools", ()) for each in tool.get("functionDeclarations", ())
    ]
    schema = body.get("generationConfig", {}).get("responseJsonSchema")
    wanted = {"json_schema": {"schema": schema} if schema else {}}
    return {"messages": messages, "tools": tools, "response_format": wanted}


def spell(say, request):
    parts = [{"text": say.thinking, "thought": True}] if say.thinking else []
    parts += [{"text": say.text}] if say.text or not say.calls else []
    parts += [
        {"functionCall": {"name": name, "args": args}, "thoughtSignature": "c2lnbmVk"}
        for name, args in say.calls
    ]
    content = {"role": "model", "parts": parts}
    reply = {"candidates": [{"content": content, "finishReason": _FINISH[say.stop], "index": 0}]}
    if say.usage:
        names = ("promptTokenCount", "candidatesTokenCount", "totalTokenCount")
        reply["usageMetadata"] = dict(zip(names, (*say.usage, sum(say.usage)), strict=True))
    return reply


def spell_embeddings(say, request):
    def vector(asked):
        return {"values": [float(len(asked["content"]["parts"][0]["text"])), 1.0]}

    if "requests" in request.body:
        return {"embeddings": list(map(vector, request.body["requests"]))}
    return {"embedding": vector(request.body)}


def events(body):
    [candidate] = body["candidates"]
    pieces = []
    for part in candidate["content"]["parts"]:
        text = part.get("text")
        halves = (text[: len(text) // 2], text[len(text) // 2 :]) if text else ()
        pieces += [part | {"text": half} for half in halves] or [part]
    *first, last = ({"content": {"role": "model", "parts": [piece]}} for piece in pieces)
    yield from ({"candidates": [each]} for each in first)
    yield body | {"candidates": [candidate | last]}


def _fits(name, value):
    from google.genai import types

    getattr(types, name).model_validate_json(json.dumps(value))


def check_request(request):
    lists = {"contents": "Content", "tools": "Tool", "safetySettings": "SafetySetting"}
    single = {
        "systemInstruction": "Content",
        "generationConfig": "GenerationConfig",
        "toolConfig": "ToolConfig",
    }
    for key, value in request.body.items():
        for item in value if key in lists else [value]:
            _fits((lists | single)[key], item)
    for part in (part for content in request.body["contents"] for part in content["parts"]):
        assert "functionCall" not in part or part["thoughtSignature"], "a signature was dropped"


def check_reply(body):
    _fits("GenerateContentResponse", body)
