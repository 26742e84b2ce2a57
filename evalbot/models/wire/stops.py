"""Why a model stopped. A reason that is not listed here does not count as finished."""

from evalbot.models.call import Unfinished
from evalbot.models.conversation import Stop
from evalbot.values import JsonObject, to_text
from evalbot.wording import gist

# One list for all formats, since a proxy may pass on the word of the provider behind it.
_REASONS: dict[Stop, tuple[str, ...]] = {
    "done": (
        *("stop", "tool_calls", "function_call", "completed"),
        *("end_turn", "stop_sequence", "tool_use"),
        *("eos", "eos_token", "complete"),
    ),
    "cut_off": (
        *("length", "model_length", "max_output_tokens", "max_messages"),
        *("max_tokens", "model_context_window_exceeded"),
        *("reasoning_deadline_exceeded", "server_timeout"),
    ),
    "refused": (
        *("content_filter", "refusal", "safety", "sensitive"),
        *("content_filtered", "guardrail_intervened"),
        *("recitation", "blocklist", "prohibited_content", "spii", "language", "model_armor"),
        *("image_safety", "image_prohibited_content", "image_recitation"),
    ),
    "paused": ("pause_turn", "compaction"),
    "discarded": (
        *("schema_enforcement_failed", "malformed_model_output", "malformed_tool_use"),
        *("malformed_function_call", "unexpected_tool_call", "too_many_tool_calls"),
    ),
}
_STOPS = {reason: stop for stop, reasons in _REASONS.items() for reason in reasons}


def stop_in(part: JsonObject, key: str) -> Stop:
    """Why the model stopped.

    Some compatible servers never send the key. A null in it means "still writing".
    """
    if key not in part:
        return "done"
    reason = to_text(part[key])
    if reason.lower() not in _STOPS:
        raise Unfinished(f"a reply that did not finish: its `{key}` is `{gist(reason, 100)}`")
    return _STOPS[reason.lower()]
