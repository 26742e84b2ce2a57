"""The calls that a node must have made in an execution, told from the items that it gave.

An execution does not hold what was sent, so they have no arguments.
"""

import re
from contextlib import suppress

from evalbot.json_text import parse_json
from evalbot.matching.requests import HTTP_TOOL
from evalbot.n8n.binary import with_files
from evalbot.n8n.node import Node, entries, literal, whole
from evalbot.n8n.nodes import runs_as
from evalbot.n8n.nodes.respond import RESPOND_TOOL
from evalbot.n8n.replay.http_parameters import reading_of
from evalbot.replay.egress import TRANSPORT_HEADERS
from evalbot.results import HttpHead, ToolCall
from evalbot.values import Json, JsonObject, children, dig, to_text


def calls_of(node: Node, run: JsonObject, fed: int) -> list[ToolCall]:
    """For one of its runs, on `fed` items. Empty where its items do not tell."""
    tool = runs_as(node).tool(node)
    if tool is None:
        return []
    if tool == RESPOND_TOOL:
        return [] if run.get("error") else [ToolCall(tool=tool, source="default")]
    is_one_call = node.role == "executeWorkflow" and node.get("mode") != "each"
    count = 1 if is_one_call or node.conduct.execute_once else max(fed, 1)
    if error := run.get("error"):
        failed = ToolCall(tool=tool, source="live", error=_message(error))
        return [failed] * (count if tool == HTTP_TOOL else 1) * node.conduct.tries
    outputs = dig(run, "data", "main")
    by_input: list[list[JsonObject]] = [[] for _ in range(count)]
    for item in (item for _, output in children(outputs) for item in entries(output)):
        index, _ = paired_with(item)
        by_input[index if index in range(count) else 0].append(item)
    has_error_output = node.conduct.on_error == "error output"
    wrong = entries(dig(outputs, len(node.outputs) - 1)) if has_error_output else []
    calls = []
    for items in by_input:
        error = dig(items, 0, "json", "error")
        is_alone = node.conduct.on_error != "stop" and list(dig(items, 0, "json") or ()) == [
            "error"
        ]
        if error and (is_alone or items[0] in wrong):
            # A mere text is the node's own complaint, so perhaps nothing was sent.
            if tool == HTTP_TOOL and isinstance(error, str):
                return []
            calls.append(_failure(tool, error))
        elif tool != HTTP_TOOL:
            calls.append(ToolCall(tool=tool, source="live", answer=list(map(shown, items))))
        elif call := _response(node, items):
            calls.append(call)
        else:
            return []
    return calls * (node.conduct.tries if calls[0].error or _is_refusal(calls[0], node) else 1)


def paired_with(item: JsonObject) -> tuple[Json, Json]:
    """The index of the item that it came from, and that of the input which had it."""
    link = dig(item, "pairedItem", 0, default=item.get("pairedItem"))
    return whole(dig(link, "item", default=link)), whole(dig(link, "input") or 0)


def shown(item: JsonObject) -> JsonObject:
    """An item of an execution, as a step's output has it."""
    json = item["json"] if isinstance(item.get("json"), dict) else {}
    files = {str(name): _file(f) for name, f in children(item.get("binary")) if isinstance(f, dict)}
    return with_files(json, files)


def _file(file: JsonObject) -> JsonObject:
    """One that has an id is stored elsewhere, and its `data` only says where."""
    return {key: v for key, v in file.items() if not (file.get("id") and key in ("id", "data"))}


def _message(error: Json) -> str:
    return to_text(dig(error, "message") or error or "it failed")


def _failure(tool: str, error: Json) -> ToolCall:
    """A bad status has its body in the message, unless n8n wrapped the error and dropped both."""
    status, message = dig(error, "status"), _message(error)
    if tool == HTTP_TOOL and (description := dig(error, "description")):
        message += f"\n{to_text(description)}"
    if tool != HTTP_TOOL or status not in range(200, 600):
        return ToolCall(tool=tool, source="live", error=message)
    body = message.partition(" - ")[2]
    with suppress(ValueError):
        body = parse_json(body)
    return ToolCall(tool=tool, source="live", answer=body, http=HttpHead(status=status, headers={}))


def _is_refusal(call: ToolCall, node: Node) -> bool:
    if not (call.http and call.http.status >= 300):
        return False
    return not reading_of(node, literal(node.parameters)).takes_any_status


def _response(node: Node, items: list[JsonObject]) -> ToolCall | None:
    """None for a file, or for pages: nothing says where one ends."""
    reading = reading_of(node, literal(node.parameters))
    paging = node.get("options", "pagination", "pagination")
    is_paged = paging is not None and dig(paging, "paginationMode") != "off"
    if is_paged or reading.form == "file" or any(item.get("binary") for item in items):
        return None
    values, head = [item.get("json") for item in items], None
    body: Json = values[0] if len(values) == 1 else values
    if reading.is_full:
        status, headers = dig(body, "statusCode"), dig(body, "headers")
        if status not in range(200, 600) or not isinstance(headers, dict):
            return None
        kept = {name: text for name, text in headers.items() if _is_for_a_stub(name, text)}
        head = HttpHead(status=status, headers=kept)
        body = body.get("body", body.get(reading.field, ""))
    elif reading.form == "text":
        body = dig(body, reading.field, default="")
    return ToolCall(tool=HTTP_TOOL, source="live", answer=body, http=head)


def _is_for_a_stub(name: str, text: Json) -> bool:
    is_plain = isinstance(text, str) and text.isprintable() and re.fullmatch(r"[a-z0-9_.-]+", name)
    return bool(is_plain) and name not in TRANSPORT_HEADERS and "cookie" not in name
