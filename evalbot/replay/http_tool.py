"""The tool `http.request`: a request as a call's arguments, and a stub as its response."""

import mimetypes
from contextlib import suppress
from email.parser import BytesParser
from email.policy import HTTP

from evalbot.errors import CannotEvaluate, NeedsStub
from evalbot.json_text import parse_json
from evalbot.matching.requests import HTTP_TOOL, fields_in, gathered
from evalbot.privacy.masker import learn_from, masked
from evalbot.privacy.shapes import MASK, names_a_secret
from evalbot.replay.broker import ToolFailed
from evalbot.replay.context import Replay
from evalbot.replay.egress import TRANSPORT_HEADERS, HeldBack, Outside
from evalbot.repo.secret_files import WHY_LEFT_OUT, is_secret_file
from evalbot.results import HttpHead, ToolCall
from evalbot.sandbox.protocol import HttpRequest, HttpResponse
from evalbot.spec.evals import Stub
from evalbot.values import Json, JsonObject, to_json
from evalbot.wording import shorten

_JSON, _TEXT = "application/json", "text/plain; charset=utf-8"


async def send(request: HttpRequest, replay: Replay) -> HttpResponse:
    """Records the request as a call, and answers it.

    Raises `ToolFailed` for a stub's `fails`, and `NeedsStub` where nothing answers.
    """
    with replay.broker.calling(HTTP_TOOL, arguments_of(request)) as call:
        if stub := replay.broker.stub_for(call):
            call.source = "stub"
            response = _stubbed(stub, replay)
        else:
            response = await _delivered(request, call, replay)
        _note_answer(call, response)
        if call.source == "live":
            learn_from(call.answer)
        return response


def arguments_of(request: HttpRequest) -> JsonObject:
    headers = {
        name: MASK if names_a_secret(name) or "cookie" in name else masked(value)
        for name, value in request.headers.items()
        if name not in TRANSPORT_HEADERS
    }
    return {
        "method": request.method,
        "url": request.url,
        "query": fields_in(request.path.partition("?")[2]),
        "headers": headers,
        "body": _request_body(request.body, request.headers.get("content-type", "")),
    }


def _request_body(body: bytes, content_type: str) -> Json:
    if not body:
        return None
    if content_type.lower().startswith("multipart/form-data"):
        head = f"content-type: {content_type}\r\n\r\n".encode(errors="replace")
        fields = []
        for part in BytesParser(policy=HTTP).parsebytes(head + body).iter_parts():
            content = part.get_payload(decode=True)
            text = text_of(content if isinstance(content, bytes) else b"")
            file = part.get_filename()
            name = str(part.get_param("name", "", "content-disposition"))
            fields.append((name, {"filename": file, "content": text} if file else text))
        return gathered(fields)
    # curl and urllib call any body a form, unless they are told otherwise.
    with suppress(ValueError):
        return parse_json(body.decode(), nan_as_text=True)
    is_form = content_type.lower().startswith("application/x-www-form-urlencoded")
    text = text_of(body)
    return fields_in(text) if is_form and "=" in text else text


def text_of(body: bytes) -> str:
    try:
        return body.decode()
    except UnicodeDecodeError:
        return f"[{len(body)} bytes]"


def _stubbed(stub: Stub, replay: Replay) -> HttpResponse:
    if stub.fails is not None:
        raise ToolFailed(stub.fails)
    if stub.file:
        version = replay.project.version
        if is_secret_file(version, version.resolve(stub.file)):
            raise CannotEvaluate(f"a stub's `{stub.file}` is left out: {WHY_LEFT_OUT}")
        body = version.read(stub.file)
        content_type = mimetypes.guess_type(stub.file)[0] or "application/octet-stream"
    elif isinstance(stub.returns, str) or "returns" not in stub.model_fields_set:
        body, content_type = (stub.returns or "").encode(errors="replace"), _TEXT
    else:
        body, content_type = to_json(stub.returns).encode(errors="replace"), _JSON
    given = {name.lower(): value for name, value in (stub.headers or {}).items()}
    headers = {name: value for name, value in given.items() if name not in TRANSPORT_HEADERS}
    return HttpResponse(stub.status or 200, {"content-type": content_type} | headers, body)


async def _delivered(request: HttpRequest, call: ToolCall, replay: Replay) -> HttpResponse:
    egress = [] if replay.session.is_offline else replay.project.settings.egress
    outside = Outside(replay.services.http, egress, replay.services.environ)
    try:
        return await outside.deliver(request, call.args)
    except HeldBack as why:
        call.source = "default"
        method, url = request.method, shorten(request.url, 500)
        stub = f"[{{when: {{method: {method}, url: {to_json(url)}}}, returns: {{}}}}]"
        what = f"it sent `{method} {url}`, and {why}"
        if (base_url := url.removesuffix("/chat/completions")) != url:
            what += f" (to have a model answer, give an entry of `models` `base_url: {base_url}`)"
        raise NeedsStub(HTTP_TOOL, what, stub) from None


def _note_answer(call: ToolCall, response: HttpResponse) -> None:
    """So that a stub made of the call gives this response again."""
    headers, usual_type = dict(response.headers), _TEXT
    call.answer = text = text_of(response.body)
    if "json" in headers.get("content-type", ""):
        with suppress(ValueError):
            if not isinstance(parsed := parse_json(text), str):
                call.answer, usual_type = parsed, _JSON
    if headers.get("content-type") in (usual_type, f"{usual_type}; charset=utf-8"):
        del headers["content-type"]
    is_binary = text.encode() != response.body
    if response.status != 200 or headers or is_binary:
        call.http = HttpHead(status=response.status, headers=headers, is_binary=is_binary)
