"""A model node's options, in the terms of its provider's wire format."""

from evalbot.models.conversation import Request
from evalbot.models.reply_text import json_in
from evalbot.models.wire import format_of
from evalbot.n8n.node import Node
from evalbot.n8n.providers import model_name, model_of
from evalbot.spec.settings import Model, Settings
from evalbot.values import JsonObject, dig, is_number, to_text

_COMMON = {"temperature": "temperature", "topP": "top_p"}
# By wire format.
_OPTIONS = {
    "chat": _COMMON
    | {"reasoningEffort": "reasoning_effort"}
    | dict.fromkeys(("frequencyPenalty", "frequency_penalty"), "frequency_penalty")
    | dict.fromkeys(("presencePenalty", "presence_penalty"), "presence_penalty"),
    "messages": _COMMON | {"topK": "top_k"},
    "gemini": _COMMON | {key: key for key in ("topK", "frequencyPenalty", "presencePenalty")},
}
_CAPS = ("maxTokens", "maxTokensToSample", "maxOutputTokens", "numPredict")


def request_for(
    node: Node, parameters: JsonObject, settings: Settings, model: Model | None = None
) -> Request:
    """Without messages yet."""
    is_as_in_n8n = model is None
    model = model or model_of(node, model_name(parameters), settings)
    options = parameters["options"] if isinstance(parameters.get("options"), dict) else {}
    if node.role == "ai.anthropic":
        options = {"maxTokens": 1024} | options
    names = _OPTIONS.get(model.service.formats[0], _COMMON)
    params = {names[key]: value for key, value in options.items() if key in names}
    for cap in (options.get(key) for key in _CAPS):
        if cap and is_number(cap) and cap > 0:
            params[format_of(model).cap_name(model)] = int(cap)
    if model.provider == "openai-responses":
        effort = dig(options, "reasoning", "reasoningOptions", "effort")
        if effort := effort or options.get("reasoningEffort"):
            params["reasoning"] = {"effort": effort}
    if model.provider == "anthropic" and options.get("thinking"):
        params["thinking"] = {
            "type": "enabled",
            "budget_tokens": options.get("thinkingBudget", 1024),
        }
    if model.provider == "gemini" and "thinkingBudget" in options:
        params["thinkingConfig"] = {"thinkingBudget": options["thinkingBudget"]}

    wanted = dig(options, "textFormat", "textOptions")
    wanted = wanted[0] if wanted and isinstance(wanted, list) else wanted
    kind = dig(wanted, "type") or options.get("responseFormat")
    schema = json_in(to_text(dig(wanted, "schema"))) if kind == "json_schema" else None
    if not isinstance(schema, dict):
        schema = None
        is_asked = parameters.get("jsonOutput") or options.get("format") == "json"
        if kind in ("json_object", "json_schema") or is_asked:
            params |= _json_mode(model)
    return Request(model, [], schema=schema, params=params, exact_api=is_as_in_n8n)


def _json_mode(model: Model) -> JsonObject:
    mode = {"type": "json_object"}
    if model.provider == "openai-responses":
        return {"text": {"format": mode}}
    if model.provider == "gemini":
        return {"responseMimeType": "application/json"}
    return {"response_format": mode} if model.service.formats[0] == "chat" else {}
