"""A request as n8n describes one, sent through `http.request`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Literal
from urllib.parse import quote, urlencode, urljoin, urlsplit

from evalbot.errors import CannotEvaluate, StepFailed
from evalbot.json_text import parse_json
from evalbot.n8n import binary
from evalbot.n8n.replay.items import Item
from evalbot.replay import http_tool
from evalbot.replay.context import Replay
from evalbot.sandbox.protocol import HttpRequest, HttpResponse
from evalbot.values import Json, JsonObject, children, to_json, to_text
from evalbot.wording import shorten

MOST_REDIRECTS = 21

_FORM = "application/x-www-form-urlencoded"
_BOUNDARY = "evalbot-5f1c9a7e3b8d4260"
_USUAL_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class File:
    content: bytes
    name: str
    mime_type: str

    @property
    def text(self) -> str:
        return http_tool.text_of(self.content)


@dataclass(frozen=True)
class Request:
    method: str
    url: Json
    query: Json = None
    headers: JsonObject = field(default_factory=dict)
    # JSON, in which a `File` may stand for the whole or for a field.
    body: Json = None
    encoding: Literal["json", "form", "multipart"] = "json"
    # How a list is spelt in the query: `brackets`, `indices` or `repeat`.
    lists: str = "brackets"
    redirects: int = MOST_REDIRECTS


async def send(request: Request, replay: Replay) -> HttpResponse:
    """Follows redirects, each of which is a call of its own."""
    for _ in range(request.redirects):
        response = await http_tool.send(_encoded(request), replay)
        if not (300 <= response.status < 400 and "location" in response.headers):
            return response
        request = replace(
            request, url=urljoin(request.url, response.headers["location"]), query=None
        )
        if response.status == 303 or (response.status < 303 and request.method == "POST"):
            request = replace(request, method="GET", body=None)
    return await http_tool.send(_encoded(request), replay)


def _encoded(request: Request) -> HttpRequest:
    try:
        parts = urlsplit(to_text(request.url).strip())
        port = "" if parts.port in (None, _USUAL_PORTS.get(parts.scheme)) else f":{parts.port}"
    except ValueError:
        parts, port = urlsplit(""), ""
    if parts.scheme not in _USUAL_PORTS or not parts.hostname:
        raise StepFailed(f"`{shorten(to_text(request.url), 200)}` is no URL with http or https")
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    given = [pair for pair in _pairs(request.query, request.lists) if pair[1] is not None]
    added = urlencode([(name, to_text(value)) for name, value in given], errors="replace")
    query = "&".join(filter(None, [parts.query, added]))
    path = (parts.path or "/") + (f"?{query}" if query else "")
    headers = {n.lower(): to_text(v) for n, v in request.headers.items() if v is not None}
    body = _body(request, headers)
    path = quote(path, safe="%/?:@!$&'()*+,;=[]|", errors="replace")
    return HttpRequest(request.method, f"{parts.scheme}://{host}{port}", path, headers, body)


def _pairs(value: Json, lists: str, name: str = "") -> Iterator[tuple[str, Json]]:
    if not isinstance(value, dict | list):
        yield from [(name, value)] if name else []
        return
    for key, item in children(value):
        if isinstance(key, int) and lists != "indices" and not isinstance(item, dict):
            yield from _pairs(item, lists, name if lists == "repeat" else f"{name}[]")
        else:
            yield from _pairs(item, lists, f"{name}[{key}]" if name else str(key))


def _body(request: Request, headers: dict[str, str]) -> bytes:
    """Sets the content type among the headers."""
    body, content_type = request.body, headers.get("content-type", "")
    if body is None:
        return b""
    if isinstance(body, File):
        headers.setdefault("content-type", body.mime_type)
        return body.content
    if isinstance(body, str):
        return body.encode(errors="replace")
    if request.encoding == "multipart" or "multipart/form-data" in content_type:
        headers["content-type"] = f"multipart/form-data; boundary={_BOUNDARY}"
        parts = [_part(name, value) for name, value in _pairs(body, "repeat")]
        return b"".join(parts) + f"--{_BOUNDARY}--\r\n".encode()
    if request.encoding == "form" or content_type == _FORM:
        headers["content-type"] = _FORM
        fields = [(n, "" if v is None else to_text(v)) for n, v in _pairs(body, "indices")]
        return urlencode(fields, errors="replace").encode()
    headers.setdefault("content-type", "application/json")
    return to_json(body).encode(errors="replace")


def _part(name: str, value: Json) -> bytes:
    def quoted(text: str) -> str:
        return re.sub(r'["\r\n]', lambda sign: quote(sign[0]), text)

    head = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="{quoted(name)}"'
    if isinstance(value, File):
        head, content = f'{head}; filename="{quoted(value.name)}"', value.content
    else:
        content = to_text(value).encode(errors="replace")
    return f"{head}\r\n\r\n".encode(errors="replace") + content + b"\r\n"


def is_success(response: HttpResponse) -> bool:
    return 200 <= response.status < 300


def content_of(response: HttpResponse) -> Json:
    """Its JSON, whatever the content type says; else its text."""
    text = response.body.decode(errors="replace")
    with suppress(ValueError):
        return parse_json(text)
    return text


def head_of(response: HttpResponse) -> JsonObject:
    phrases = {int(status): status.phrase for status in HTTPStatus}
    message = phrases.get(response.status, "")
    return {"headers": response.headers, "statusCode": response.status, "statusMessage": message}


def error_of(response: HttpResponse) -> JsonObject:
    """What an item or a `catch` gets for a status that is no success."""
    return {
        "message": f"{response.status} - {to_json(content_of(response))}",
        "name": "AxiosError",
        "code": "ERR_BAD_REQUEST" if response.status // 100 == 4 else "ERR_BAD_RESPONSE",
        "status": response.status,
    }


def json_of(value: Json, parameter: str) -> Json:
    """A parameter that holds JSON, as a text or as an expression's value."""
    if isinstance(value, dict | list):
        return value
    try:
        return parse_json(to_text(value))
    except ValueError:
        raise StepFailed(f"its `{parameter}` is no JSON: {shorten(to_text(value), 200)}") from None


def put(holder: JsonObject, name: str, value: Json) -> JsonObject:
    """Sets a field by a name such as `user.tags[0]`, and returns the holder."""
    keys = re.findall(r"[^.\[\]]+", name) or [name]
    inner: Json = holder
    for key, following in zip(keys, [*keys[1:], None], strict=True):
        place: Json = key
        if isinstance(inner, list):
            if not _is_index(key):
                break
            place = int(key)
            inner += [None] * (place + 1 - len(inner))
        known = inner[place] if isinstance(inner, list) else inner.get(place)
        if following is None:
            inner[place] = value
        elif not isinstance(known, dict | list):
            inner[place] = [] if _is_index(following) else {}
        inner = inner[place]
    return holder


def _is_index(key: str) -> bool:
    return bool(re.fullmatch(r"0|[1-9][0-9]{0,3}", key))


def file_in(item: Item, name: Json) -> File:
    """A stub or a fixture may have left the file out, so its lack is not the node's fault."""
    file = item.binary.get(to_text(name))
    if not (isinstance(file, dict) and "data" in file):
        raise CannotEvaluate(f"the node sends the file `{name}`; give its item `{binary.KEY}`")
    mime_type = file.get("mimeType") or "application/octet-stream"
    return File(binary.content_of(file), file.get("fileName") or "file", mime_type)


async def from_code(asked: JsonObject, replay: Replay) -> JsonObject:
    """For `helpers.httpRequest` and the older `helpers.request`: a `value`, or an `error`."""
    sent, options, is_old = asked["request"], asked["options"], asked["isOld"]
    if options.get("encoding", "json") not in ("json", "utf8", "utf-8"):
        raise CannotEvaluate("the node uses a request's `encoding`, which evalbot lacks")
    headers = sent["headers"] if isinstance(sent["headers"], dict) else {}
    request = Request(sent["method"], sent["url"], sent["query"], headers, sent["body"])
    if is_old:
        if "formData" in options:
            request = replace(request, body=options["formData"], encoding="multipart")
        elif "form" in options:
            request = replace(request, body=options["form"], encoding="form")
        follows = request.method in ("GET", "HEAD") and options.get("followRedirect") is not False
        follows = follows or bool(options.get("followAllRedirects"))
        lists = "repeat" if options.get("useQuerystring") else "brackets"
    else:
        has_body = request.body and request.method != "GET"
        request = replace(request, body=request.body if has_body else None)
        follows = not options.get("disableFollowRedirect")
        lists = options.get("arrayFormat", "brackets")
    request = replace(request, lists=lists, redirects=MOST_REDIRECTS if follows else 0)
    response = await send(request, replay)
    takes_any = options.get("simple") is False if is_old else options.get("ignoreHttpStatusErrors")
    if not (is_success(response) or takes_any):
        status, data = response.status, content_of(response)
        error = error_of(response) | {"response": {"status": status, "data": data}}
        if is_old:
            return {"error": error | {"statusCode": status}}
        return {"error": error | {"message": f"Request failed with status code {status}"}}
    is_text = is_old and not options.get("json")
    body = response.body.decode(errors="replace") if is_text else content_of(response)
    is_full = options.get("resolveWithFullResponse" if is_old else "returnFullResponse")
    return {"value": {"body": body} | head_of(response) if is_full else body}
