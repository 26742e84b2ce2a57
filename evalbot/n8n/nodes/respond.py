"""The Respond to Webhook node: a call of `webhook.respond`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalbot.errors import LimitReached, StepFailed
from evalbot.n8n.node import Node, entries
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import Json, JsonObject, dig, to_text

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun

RESPOND_TOOL = "webhook.respond"


@dataclass
class Caller:
    """Whoever called the webhook gets only the first response."""

    is_waiting: bool = True


class RespondToWebhook(NodeType):
    passes_items_on = True

    def tool(self, node: Node) -> str:
        return RESPOND_TOOL

    def outputs(self, node: Node) -> list[Json]:
        shows = node.version == 1.3 or (node.version > 1.3 and node.get("enableResponseOutput"))
        return ["input", "response"] if shows else []

    def lacks(self, node: Node) -> str | None:
        is_signed = node.get("respondWith") == "jwt"
        return "evalbot has no key with which to respond with `jwt`" if is_signed else None

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        items, caller = turn.batch.items, turn.replay.state(Caller)
        try:
            sent = _response(await turn.parameters(), turn)
        except StepFailed as failure:
            if isinstance(failure, LimitReached) or turn.node.conduct.on_error == "stop":
                raise
            return [{"json": {"error": str(failure)}, "from": list(items)}]
        if caller.is_waiting:
            caller.is_waiting = False
            await turn.replay.broker.call(RESPOND_TOOL, sent)
        given: list[JsonObject] = [{"json": item.json, "from": [item]} for item in items]
        if self.outputs(turn.node):
            shown = {"body": sent["body"], "headers": sent["headers"], "statusCode": sent["status"]}
            given.append({"json": {"response": shown}, "output": 1})
        return given


def _response(parameters: JsonObject, turn: "NodeRun") -> JsonObject:
    rows = entries(parameters, "options", "responseHeaders", "entries")
    headers = {to_text(r.get("name", "")).lower(): to_text(r.get("value", "")) for r in rows}
    is_redirect = parameters.get("respondWith") == "redirect"
    if is_redirect:
        headers["location"] = to_text(parameters.get("redirectURL", ""))
    status = dig(parameters, "options", "responseCode") or (307 if is_redirect else 200)
    status = int(status) if str(status).isdecimal() else status
    return {"status": status, "headers": headers, "body": _body(parameters, turn)}


def _body(parameters: JsonObject, turn: "NodeRun") -> Json:
    from evalbot.n8n.replay.http import file_in, json_of, put

    kind, items = parameters.get("respondWith", "firstIncomingItem"), turn.batch.items
    if kind == "json":
        is_written = "responseBody" in turn.node.parameters
        body = parameters.get("responseBody") if is_written else {"myField": "value"}
        return json_of(body, "responseBody") if body else None
    if kind == "text":
        return parameters.get("responseBody")
    if kind == "binary" and items:
        is_named = parameters.get("responseDataSource") == "set"
        name = parameters.get("inputFieldName", "data") if is_named else None
        return file_in(items[0], name or next(iter(items[0].binary), "data")).text
    if kind not in ("firstIncomingItem", "allIncomingItems"):
        return None
    body = [item.json for item in items]
    body = body if kind == "allIncomingItems" else dig(body, 0)
    key = dig(parameters, "options", "responseKey")
    return put({}, to_text(key), body) if key else body
