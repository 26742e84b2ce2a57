"""The `error` of the item that an HTTP Request node gives for a request that went wrong.

With a service's own type of credential, n8n wraps it, and the status is not among its fields.
"""

from datetime import UTC, datetime

from evalbot.n8n.replay import http
from evalbot.n8n.replay.jobs import NodeRun
from evalbot.sandbox.protocol import HttpResponse
from evalbot.values import Json, JsonObject, is_number, to_text

# Where n8n looks in a body for what went wrong, in its order.
_TELLING_KEYS = (
    *("cause", "error", "message", "Message", "msg", "messages", "description", "reason"),
    *("detail", "details", "errors", "errorMessage", "errorMessages", "ErrorMessage"),
    *("error_message", "_error_message", "errorDescription", "error_description"),
    *("error_summary", "error_info", "title", "text", "field", "err", "type"),
)


def of_a_response(response: HttpResponse, turn: NodeRun) -> JsonObject:
    error = http.error_of(response)
    if not _is_wrapped(turn):
        return error
    description = _complaint_in(http.content_of(response)) or error["message"]
    return _wrapped("The service refused the request", description, turn)


def of_a_failure(text: str, turn: NodeRun) -> JsonObject:
    if not _is_wrapped(turn):
        return {"message": text, "name": "Error"}
    message, _, description = text.partition("\n")
    return _wrapped(message, description, turn)


def _is_wrapped(turn: NodeRun) -> bool:
    return bool(turn.node.get("authentication") == "predefinedCredentialType")


def _wrapped(message: str, description: str, turn: NodeRun) -> JsonObject:
    now = round((turn.replay.clock or datetime.now(UTC)).timestamp() * 1000)
    error = {"message": message, "timestamp": now, "name": "NodeApiError", "context": {}}
    return error | {"description": description} if description else error


def _complaint_in(value: Json) -> str:
    if isinstance(value, dict):
        return next(filter(None, (_complaint_in(value.get(key)) for key in _TELLING_KEYS)), "")
    if isinstance(value, list):
        return " | ".join(filter(None, map(_complaint_in, value)))
    return to_text(value) if value and (isinstance(value, str) or is_number(value)) else ""
