"""Stubs that answer requests as they were answered once."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from evalbot.matching.requests import HTTP_TOOL
from evalbot.privacy.contacts import Scrubber
from evalbot.privacy.shapes import MASK, STAND_IN
from evalbot.results import ToolCall
from evalbot.values import Json, JsonObject, same, to_json

_ARGUMENTS = {"method", "url", "query", "headers", "body"}


def is_a_request(call: ToolCall) -> bool:
    """An imported run may have a tool of that name, with other arguments."""
    is_shaped = isinstance(call.args, dict) and call.args.keys() == _ARGUMENTS
    return call.tool == HTTP_TOOL and is_shaped and isinstance(call.args["query"], dict)


def stubs_of(requests: Iterable[ToolCall]) -> list[JsonObject]:
    """As a file spells them. Their answers are not masked yet. A binary one gives no stub."""
    calls = [call for call in requests if not (call.http and call.http.is_binary)]
    with_a_query = {call.args["url"] for call in calls if call.args["query"]}
    by_request: dict[str, list[JsonObject]] = {}
    for call in calls:
        when = _when(call, exactly=call.args["url"] in with_a_query)
        by_request.setdefault(to_json(when), []).append({"when": when, **answer_of(call)})
    for stubs in by_request.values():
        # The last stub is used again anyway.
        while len(stubs) > 1 and same(stubs[-1], stubs[-2]):
            stubs.pop()
    return [stub for stubs in by_request.values() for stub in stubs]


def _when(call: ToolCall, exactly: bool) -> JsonObject:
    """What would be masked is left open, so that the request still matches."""
    url, scrubbed = call.args["url"], Scrubber().mask(unquote(call.args["url"])).split("/")
    parts = (
        part if unquote(part) in scrubbed and not _is_masked(part) else "*"
        for part in url.split("/")
    )
    pairs = [
        f"{quote(name, safe='[]')}={'*' if _is_private('query', name, v) else quote(v, ',:/')}"
        for name, values in call.args["query"].items()
        for v in map(str, values if isinstance(values, list) else [values])
    ]
    when = {"method": call.args["method"], "url": "/".join(parts)}
    if exactly:
        when["url"] += "?" + "&".join(pairs)
    # The body of a read says what is asked for.
    if call.source == "live" and (body := call.args["body"]):
        if isinstance(body, dict):
            when["body"] = {n: v for n, v in body.items() if not _is_private("body", n, v)}
        elif not _is_private("body", "", body):
            when["body"] = body
    return when


def _is_private(part: str, name: str, value: Json) -> bool:
    field = {"qs" if part == "query" else part: {name: value}}
    return Scrubber().mask(field) is not field or _is_masked(to_json(value))


def _is_masked(text: str) -> bool:
    return bool(re.search(f"{re.escape(MASK)}|{STAND_IN}", text))


def answer_of(call: ToolCall) -> JsonObject:
    if call.error:
        return {"fails": call.error}
    head: JsonObject = {}
    if call.http and call.http.status != 200:
        head["status"] = call.http.status
    if call.http and call.http.headers:
        head["headers"] = call.http.headers
    return head | {"returns": call.answer}
