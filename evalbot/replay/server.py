"""Talks to the app's server: one request for a step, or one for each turn of a conversation."""

import asyncio
import re
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from typing import Any

from evalbot.checks.paths import value_at
from evalbot.errors import StepFailed
from evalbot.json_text import parse_json
from evalbot.values import Json, JsonObject, dig, to_json, to_text

# They say how and when the response travelled, and would differ from replay to replay.
_TRANSPORT = {"connection", "content-length", "date", "keep-alive", "transfer-encoding"}
# Where servers put their answer, or a streamed piece of it.
_ANSWERS = (
    *("text", "answer", "response", "reply", "output", "content", "delta", "token", "message"),
    *("message.content", "delta.text", "delta.content"),
    *("choices[0].message.content", "choices[0].delta.content"),
)
_NO_TEXT = {"done", "end", "error", "metadata", "ping"}
_EVENTS = re.compile(r"(?i)text/event-stream")
_JSON_LINES = re.compile(r"(?i)application/(?:x-)?(?:ndjson|jsonl|json-?lines)")


class Exchange:
    """Hands requests to the client in the sandbox, and takes its responses."""

    def __init__(self) -> None:
        self._requests: asyncio.Queue[JsonObject | None] = asyncio.Queue()
        self._response: asyncio.Future[Json] | None = None
        self._cookies: dict[str, str] = {}
        # The server's life. Its result is the step's output for the last response.
        self.job: asyncio.Task[Json] | None = None

    def start(self, job: Coroutine[Any, Any, Json]) -> None:
        self.job = asyncio.create_task(job)

    async def next_request(self, response: Json) -> JsonObject | None:
        """The client's side. None ends the server."""
        if response is not None and self._response and not self._response.done():
            self._response.set_result(response)
        return await self._requests.get()

    async def ask(self, request: JsonObject) -> Json:
        assert self.job
        if self._cookies:
            cookie = "; ".join(map("=".join, self._cookies.items()))
            request["headers"] = {"cookie": cookie} | request["headers"]
        self._requests.put_nowait(request)
        self._response = response = asyncio.get_running_loop().create_future()
        await asyncio.wait([response, self.job], return_when=asyncio.FIRST_COMPLETED)
        if not response.done():
            await self.job
            raise StepFailed("the server ended before it answered")
        for name, value in response.result()["headers"]:
            if name.lower() == "set-cookie":
                key, _, content = value.partition(";")[0].partition("=")
                self._cookies[key] = content
        return response.result()

    async def finish(self) -> Json:
        assert self.job
        self._requests.put_nowait(None)
        return await self.job

    async def close(self, error: type[BaseException] | None, *_: object) -> None:
        """For an exit stack. A server that is not in the middle of a request ends in good order."""
        job = self.job
        assert job
        try:
            is_answering = self._response and not self._response.done()
            if not (error is asyncio.CancelledError or job.done() or is_answering):
                await self.finish()
        finally:
            job.cancel()
            await asyncio.gather(job, return_exceptions=True)
            self.job, self._requests, self._cookies = None, asyncio.Queue(), {}


def output_of(response: JsonObject) -> JsonObject:
    headers: dict[str, str] = {}
    for name, value in ((name.lower(), value) for name, value in response["headers"]):
        if name not in _TRANSPORT:
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    text = response["body"].removeprefix("\ufeff")
    content_type = headers.get("content-type", "")
    if _EVENTS.match(content_type):
        events = list(_events(text))
        data: Json = [
            {"event": name, "data": _parsed(content, content)} for name, content in events
        ]
        text = "".join(_piece(content) for name, content in events if name not in _NO_TEXT) or text
    elif _JSON_LINES.match(content_type):
        lines = [line for line in re.split(r"\r?\n", text) if line.strip()]
        data = [_parsed(line, line) for line in lines]
        text = "".join(map(_piece, lines)) or text
    elif (data := _parsed(text, None)) is not None:
        # A check for "é" has to find it where the server wrote \u00e9.
        text = data if isinstance(data, str) else to_json(data)
    return {"status": response["status"], "headers": headers, "text": text, "data": data}


def error_in(output: JsonObject) -> str | None:
    """A stream has sent its status by the time it fails, so it can only say so in a piece."""
    content_type = output["headers"].get("content-type", "")
    if _EVENTS.match(content_type):
        pieces = [(event["event"], event["data"]) for event in output["data"]]
    else:
        pieces = [("", line) for line in output["data"]] if _JSON_LINES.match(content_type) else []
    for name, data in pieces:
        is_only_an_error = dig(data, "error") and len(data) == 1
        if "error" in (name, dig(data, "type")) or is_only_an_error:
            return to_text(data)
    return None


def answer_in(data: Json) -> str | None:
    found = (value_at(path, data) for path in _ANSWERS) if isinstance(data, dict) else ()
    return next((value for value in found if isinstance(value, str)), None)


def _events(stream: str) -> Iterator[tuple[str, str]]:
    """The name and data of each server-sent event."""
    for block in re.sub(r"\r\n?", "\n", stream).split("\n\n"):
        fields = [line.partition(":") for line in block.split("\n")]
        lines = [value.removeprefix(" ") for key, _, value in fields if key == "data"]
        names = [value.strip() for key, _, value in fields if key == "event"]
        if lines and lines != ["[DONE]"]:
            yield names[-1] if names else "message", "\n".join(lines)


def _piece(content: str) -> str:
    data = _parsed(content, content)
    kind = str(dig(data, "type"))
    # OpenAI's Responses stream has the whole text again, and tools' arguments.
    if kind.startswith("response.") and kind != "response.output_text.delta":
        return ""
    if isinstance(data, dict | list):
        return answer_in(data) or ""
    return data if isinstance(data, str) else content


def _parsed(text: str, otherwise: Json) -> Json:
    with suppress(ValueError):
        return parse_json(text)
    return otherwise
