"""A model with `tools`, as a step that asks once and gives the calls.

An `agent` step would go on after the calls, which are what promptfoo grades.
"""

from dataclasses import replace

from evalbot.commands.init.promptfoo import nunjucks, scripts
from evalbot.commands.init.promptfoo.providers import Provider
from evalbot.values import Json, JsonObject, dig, in_texts

# promptfoo gives these no tools, or gives their calls in a shape that depends on the model.
_WITHOUT = ("mistral", "bedrock")
_GEMINIS = {"max_tokens": "maxOutputTokens", "top_p": "topP", "stop": "stopSequences"}
_ANTHROPICS = {"auto": "auto", "required": "any", "none": "none"}
_CALLS = """try {
  const calls = %s;
  return calls.map((call) => ({name: call.name, arguments: JSON.parse(call.arguments)}));
} catch {
  return [];
}"""


def with_tools(provider: Provider) -> Provider:
    model = dict(provider.model)
    params, vendor, name = model.pop("params", {}), model["provider"], model["model"]
    if not (key := next((key for key in ("tools", "functions") if key in params), None)):
        return provider
    written = provider.entry["config"][key]
    if vendor == "gemini" and isinstance(params[key], dict):
        params = params | {key: [params[key]]}
    if not isinstance(params[key], list):
        raise written.refusal("must be a list")
    if vendor in _WITHOUT or any(dig(tool, "type") == "mcp" for tool in params[key]):
        raise written.refusal(f"these `{key}` are not converted; write an `agent` step")
    match vendor:
        case "anthropic":
            path, request = "/anthropic/messages", {"model": name} | _for_anthropic(params)
        case "gemini":
            path, request = f"/gemini/models/{name}:generateContent", _for_gemini(params)
            if provider.system and "{{" in provider.system:
                raise written.refusal("beside `tools`, a `systemInstruction` cannot be a template")
            if provider.system:
                written.note_copy(provider.system_file)
                request["systemInstruction"] = {"parts": [{"text": provider.system}]}
        case "openai-responses":
            if "response_format" in params:
                raise written.refusal("beside `response_format`, `tools` are not converted")
            renamed = {k.replace("max_tokens", "max_output_tokens"): v for k, v in params.items()}
            path, request = "/openai/responses", {"model": name} | renamed
        case _:
            path, request = f"/{vendor}/v1/chat/completions", {"model": name} | params
    given = {"path": path, "request": in_texts(request, nunjucks.as_it_is)}
    return replace(provider, model=model, request=scripts.adapted("tools", given))


def valid_calls(provider: Provider, key: str) -> JsonObject | None:
    """A check that the output is calls of its `tools` or `functions`, as OpenAI's chat has them."""
    given = dig(provider.request, "with")
    listed = dig(given, "request", key)
    if not (provider.model and listed and given["path"].endswith("/chat/completions")):
        return None
    fits = [
        {"properties": {"name": {"const": tool["name"]}, "arguments": tool["parameters"]}}
        for tool in (dig(each, "function") if key == "tools" else each for each in listed)
        if dig(tool, "name") and dig(tool, "parameters")
    ]
    calls = (
        "(output.tool_calls ?? output).map((call) => call.function)"
        if key == "tools"
        else "[output.function_call ?? output]"
    )
    schema = {"type": "array", "minItems": 1, "items": {"anyOf": fits}}
    return {"is_json": True, "schema": schema, "transform": _CALLS % calls}


def _for_anthropic(params: JsonObject) -> JsonObject:
    """promptfoo also takes tools as OpenAI writes them."""

    def own(tool: Json) -> Json:
        if not isinstance(function := dig(tool, "function"), dict):
            return tool
        schema = function.get("parameters") or {"type": "object", "properties": {}}
        named = {key: function[key] for key in ("name", "description") if key in function}
        return named | {"input_schema": schema}

    request = {"max_tokens": 2048 if "thinking" in params else 1024} | params
    request["tools"] = [own(tool) for tool in params.get("tools", ())]
    if isinstance(choice := params.get("tool_choice"), str):
        request["tool_choice"] = {"type": _ANTHROPICS.get(choice, choice)}
    elif name := dig(choice, "function", "name"):
        request["tool_choice"] = {"type": "tool", "name": name}
    return request


def _for_gemini(params: JsonObject) -> JsonObject:
    own = {key: params[key] for key in ("tools", "toolConfig", "safetySettings") if key in params}
    if functions := [f for tool in own.get("tools", ()) if (f := dig(tool, "function"))]:
        own["tools"] = [{"functionDeclarations": functions}]
    others = params.keys() - {*own, "tool_choice"}
    settings = {_GEMINIS.get(key, key): value for key, value in params.items() if key in others}
    return own | ({"generationConfig": settings} if settings else {})
