"""Parameters that were written for chat completions, as the Responses API spells them."""

from evalbot.models.tokens import count
from evalbot.values import Json, JsonObject

# Responses has nothing like these.
_CHAT_ONLY = (
    *("stop", "seed", "n", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs"),
    *("audio", "modalities", "prediction", "web_search_options", "functions", "function_call"),
)
# Responses refuses a lower limit on output.
_LOWEST_CAP = 16


def for_responses(params: JsonObject) -> JsonObject | None:
    """The parameters as Responses spells them; None if one of them would be lost."""
    if params.keys() & _CHAT_ONLY or 0 < count(params, "max_completion_tokens") < _LOWEST_CAP:
        return None
    moved = dict(params)
    if "max_completion_tokens" in moved:
        moved["max_output_tokens"] = moved.pop("max_completion_tokens")
    if "reasoning_effort" in moved:
        moved["reasoning"] = moved.get("reasoning", {}) | {"effort": moved.pop("reasoning_effort")}
    if "verbosity" in moved:
        moved["text"] = moved.get("text", {}) | {"verbosity": moved.pop("verbosity")}
    if "response_format" in moved:
        moved["text"] = moved.get("text", {}) | {"format": _flat(moved.pop("response_format"))}
    if "tool_choice" in moved:
        moved["tool_choice"] = _flat(moved["tool_choice"])
    if "tools" in moved:
        moved["tools"] = [_tool(tool) for tool in moved["tools"]]
    return moved


def _tool(tool: Json) -> Json:
    """A function of chat completions is not strict unless it says so."""
    is_function = isinstance(tool, dict) and "function" in tool
    return {"strict": False} | _flat(tool) if is_function else _flat(tool)


def _flat(item: Json) -> Json:
    """Chat completions nest an item's details under the name of its type."""
    match item:
        case {"type": str(kind)} if isinstance(item.get(kind), dict):
            details = dict(item[kind])
            if isinstance(details.get("tools"), list):
                details["tools"] = [_flat(tool) for tool in details["tools"]]
            return {"type": kind, **details}
    return item
