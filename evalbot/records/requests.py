"""Stubs that answer requests as they were answered once."""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import quote, unquote

from evalbot.matching.requests import ARGUMENTS, HTTP_TOOL, has_arguments
from evalbot.privacy.contacts import Scrubber
from evalbot.privacy.shapes import MASK, STAND_IN
from evalbot.results import ToolCall
from evalbot.values import Json, JsonObject, same, to_json


def is_a_request(call: ToolCall) -> bool:
    """An imported run may have a tool of that name, with other arguments."""
    is_shaped = isinstance(call.args, dict) and call.args.keys() == set(ARGUMENTS)
    return call.tool == HTTP_TOOL and is_shaped and isinstance(call.args["query"], dict)


class Indistinct(Exception):
    """Two replays' requests got different answers, and differ only in what is masked."""


def stubs_of(*replays: Iterable[ToolCall], beside: str = "") -> list[JsonObject]:
    """Stubs that answer each replay's requests, as a file with the text `beside` spells them.

    Their answers are not masked yet. A binary one gives no stub.
    """
    asked = [[c for c in calls if not (c.http and c.http.is_binary)] for calls in replays]
    with_a_query = {call.args["url"] for calls in asked for call in calls if call.args["query"]}
    whens: dict[str, JsonObject] = {}
    made: dict[str, list[ToolCall]] = {}
    for calls in asked:
        turns: Counter[str] = Counter()
        for call in calls:
            when = _when(call, call.args["url"] in with_a_query, beside)
            whens[key := to_json(when)] = when
            earlier = made.setdefault(key, [])
            if turns[key] == len(earlier):
                earlier.append(call)
            elif _clashes(call, earlier[turns[key]]):
                raise Indistinct(when["url"])
            turns[key] += 1
    rivals = {key: _others_matching(key, calls[0], whens, made) for key, calls in made.items()}
    stubs = []
    # The first unused stub that matches answers, so one that leaves more open comes later.
    for key in sorted(made, key=lambda key: -len(rivals[key])):
        own = [{"when": whens[key], **answer_of(call)} for call in made[key]]
        # The last stub that matches is used again anyway.
        while not rivals[key] and len(own) > 1 and same(own[-1], own[-2]):
            own.pop()
        stubs += own
    return stubs


def _clashes(call: ToolCall, other: ToolCall) -> bool:
    is_alike = all(same(call.args[name], other.args[name]) for name in ("url", "query", "body"))
    return not is_alike and not same(answer_of(call), answer_of(other))


def _others_matching(
    own: str, call: ToolCall, whens: dict[str, JsonObject], made: dict[str, list[ToolCall]]
) -> list[str]:
    return [
        key
        for key, when in whens.items()
        if key != own
        and ("*" in when["url"] or made[key][0].args["url"] == call.args["url"])
        and has_arguments(HTTP_TOOL, call.args, when)
    ]


def _when(call: ToolCall, exactly: bool, beside: str) -> JsonObject:
    """What would be masked is left open, so that the request still matches."""

    def is_private(part: str, name: str, value: Json) -> bool:
        field = {part: {name: value}}
        return Scrubber(beside).mask(field) is not field or _is_masked(to_json(value))

    url = call.args["url"]
    scrubbed = set(Scrubber(beside).mask(unquote(url)).split("/"))
    parts = (
        part if set(unquote(part).split("/")) <= scrubbed and not _is_masked(part) else "*"
        for part in url.split("/")
    )
    pairs = [
        f"{quote(name, safe='[]')}={'*' if is_private('qs', name, v) else quote(v, ',:/@')}"
        for name, values in call.args["query"].items()
        for v in map(str, values if isinstance(values, list) else [values])
    ]
    when = {"method": call.args["method"], "url": "/".join(parts)}
    if exactly:
        when["url"] += "?" + "&".join(pairs)
    # The body of a read says what is asked for.
    if call.source == "live" and (body := call.args["body"]):
        if isinstance(body, dict):
            when["body"] = {n: v for n, v in body.items() if not is_private("body", n, v)}
        elif not is_private("body", "", body):
            when["body"] = body
    return when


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
