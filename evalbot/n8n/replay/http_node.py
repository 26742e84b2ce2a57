"""Replays an HTTP Request node: its requests, their pages, and the items that they give."""

import posixpath
import re
from dataclasses import replace

from evalbot.errors import CannotEvaluate, LimitReached, StepFailed
from evalbot.json_text import parse_json
from evalbot.n8n.binary import new_file
from evalbot.n8n.node import entries
from evalbot.n8n.replay import http, http_errors
from evalbot.n8n.replay.http_parameters import Reading, reading_of, request_of
from evalbot.n8n.replay.items import Item
from evalbot.n8n.replay.jobs import NodeRun
from evalbot.replay.broker import ToolFailed
from evalbot.sandbox.protocol import HttpResponse
from evalbot.values import Json, JsonObject, to_text
from evalbot.wording import shorten

MOST_PAGES = 1000
# n8n gives up on a page that keeps coming back.
MOST_PAGES_ALIKE = 5

_FILE_TYPES = re.compile(
    r"image/|audio/|video/|application/(octet-stream|g?zip|epub|pdf|msword|x-(bzip|cdf|tar|7z)"
    r"|vnd\.(rar|amazon\.ebook|visio|ms-excel|ms-fontobject|oasis\.opendocument\.presentation"
    r"|openxmlformats-officedocument\.(wordprocessingml\.document|spreadsheetml\.sheet)))"
)


async def run(turn: NodeRun) -> list[JsonObject]:
    """n8n sends the requests of all items before it looks at a response."""
    node, failures = turn.node, []
    paging = node.get("options", "pagination", "pagination")
    is_paged = isinstance(paging, dict) and paging.get("paginationMode") != "off"

    async def fetch(index: int, parameters: JsonObject) -> list[JsonObject]:
        item, reading = turn.batch.items[index], reading_of(node, parameters)
        request = request_of(node, parameters, item)
        try:
            if is_paged:
                responses = await _pages(request, paging, turn, index)
            else:
                responses = [await http.send(request, turn.replay)]
                if not (http.is_success(responses[0]) or reading.takes_any_status):
                    raise _Refused(responses[0])
        except _Refused as refused:
            told = http.error_of(refused.response)["message"]
            failures.append(f"the response is {shorten(told, 300)}")
            return [{"json": {"error": http_errors.of_a_response(refused.response, turn)}}]
        except ToolFailed as failure:
            failures.append(str(failure))
            return [{"json": {"error": http_errors.of_a_failure(str(failure), turn)}}]
        return [new for each in responses for new in _items(each, reading, request, item)]

    items = await _without_paging(turn).for_each_item(fetch)
    if failures and node.conduct.on_error == "stop":
        raise ToolFailed(failures[0])
    return items


class _Refused(Exception):
    def __init__(self, response: HttpResponse) -> None:
        self.response = response


def _without_paging(turn: NodeRun) -> NodeRun:
    """The expressions for paging need a response."""
    options = turn.node.get("options")
    if not (isinstance(options, dict) and "pagination" in options):
        return turn
    rest = {name: value for name, value in options.items() if name != "pagination"}
    node = replace(turn.node, parameters=turn.node.parameters | {"options": rest})
    return replace(turn, step=turn.step.model_copy(update={"node": node}))


async def _pages(
    first: http.Request, paging: JsonObject, turn: NodeRun, index: int
) -> list[HttpResponse]:
    pages: list[HttpResponse] = []
    own = {"method": first.method, "uri": first.url, "qs": first.query or {}}
    seen: JsonObject = {"$request": own | {"headers": first.headers}, "$version": turn.node.version}
    now = await turn.evaluate(paging, index, seen | {"$response": {}, "$pageCount": 0})
    while len(pages) < MOST_PAGES:
        pages.append(page := await http.send(_next_request(first, now), turn.replay))
        if pages[-MOST_PAGES_ALIKE:] == [page] * MOST_PAGES_ALIKE:
            raise ToolFailed(f"it got the same page {MOST_PAGES_ALIKE} times, and would not end")
        response = {"body": http.content_of(page)} | http.head_of(page)
        seen |= {"$response": response, "$pageCount": len(pages)}
        now = await turn.evaluate(paging, index, seen)
        most = to_text(now.get("maxRequests", 100)) if now.get("limitPagesFetched") else ""
        if (most.isdecimal() and 0 < int(most) <= len(pages)) or _is_last(response, now):
            return pages
        if not http.is_success(page):
            raise _Refused(page)
    raise LimitReached(f"its pages had not ended after {MOST_PAGES:,}")


def _next_request(first: http.Request, paging: JsonObject) -> http.Request:
    if paging.get("paginationMode") == "responseContainsNextURL":
        return replace(first, url=paging.get("nextURL", first.url))
    request = first
    for row in entries(paging, "parameters", "parameters"):
        if "value" in row:
            part = {"headers": "headers", "body": "body"}.get(row.get("type", ""), "query")
            known = getattr(request, part)
            fields = (known if isinstance(known, dict) else {}) | {
                row.get("name", ""): row["value"]
            }
            changed: JsonObject = {part: fields}
            request = replace(request, **changed)
    return request


def _is_last(response: JsonObject, paging: JsonObject) -> bool:
    when = paging.get("paginationCompleteWhen", "responseIsEmpty")
    if when == "receiveSpecificStatusCodes":
        codes = re.findall(r"\d+", to_text(paging.get("statusCodesWhenComplete", "")))
        return str(response["statusCode"]) in codes
    if when == "responseIsEmpty":
        return response["body"] in ([], "", None, 0)
    return paging.get("completeExpression") not in ("", None, 0)


def _items(
    response: HttpResponse, reading: Reading, request: http.Request, fed: Item
) -> list[JsonObject]:
    form, content_type = reading.form, response.headers.get("content-type", "")
    if form == "autodetect":
        is_json = "application/json" in content_type
        form = "json" if is_json else "file" if _FILE_TYPES.search(content_type) else "text"
    head, text = http.head_of(response), response.body.decode(errors="replace")
    if form == "file":
        binary = fed.binary | {reading.field: _file(response, to_text(request.url))}
        return [{"json": head if reading.is_full else fed.json, "binary": binary}]
    if form == "text":
        body = {reading.field: text} if text else {}
        return [{"json": body | head if reading.is_full else body}]
    try:
        value = parse_json(text) if text else None
    except ValueError:
        if not (reading.takes_any_status and reading.form == "autodetect"):
            raise StepFailed(f"the response is no JSON: {shorten(text, 200)}") from None
        value = {}
    if reading.is_full:
        return [{"json": {"body": value} | head}]
    values = value if isinstance(value, list) and reading.splits_lists else [value]
    return [{"json": _as_json(each)} for each in values]


def _as_json(value: Json) -> JsonObject:
    if not isinstance(value, dict | None):
        raise CannotEvaluate(
            "the response would give an item that is no mapping, which evalbot lacks; "
            "the node's options `fullResponse` and `splitIntoItems` may avoid that"
        )
    return value or {}


def _file(response: HttpResponse, url: str) -> JsonObject:
    mime_type = response.headers.get("content-type", "").partition(";")[0].strip()
    named = re.search(r'filename="?([^";]+)', response.headers.get("content-disposition", ""))
    name = named[1] if named else posixpath.basename(url.partition("?")[0])
    return new_file(response.body, name, mime_type)
