"""A fake model on loopback, for every provider: its `url` does as the `base_url` of each.

    with ModelServer(lambda request: f"You said {request.prompt}") as server:
        ...  # base_url: server.url
    assert server.requests[0].system == "Be brief."

`respond` returns text, or a Say, UseTools, Fail or Drop; it may be async. In place of a function
it may be one such reply, or a list of them to use in order (the last one repeats). A request
that asks for a stream gets one. Embeddings are a text's length, unless `respond` gives a fault.

On exit, all traffic is held to the official SDKs' types, and an exception in `respond` is raised.
"""

import asyncio
import functools
import inspect
import json
import threading
import time
from dataclasses import dataclass

from aiohttp import web

from tests.support import model_bedrock, model_gemini
from tests.support.model_contract import check_events, check_reply, check_request
from tests.support.model_replies import Drop, Fail, Say, UseTools, spell
from tests.support.model_streams import as_events, as_text

__all__ = [
    "ALL_FORMATS",
    "FORMATS",
    "Drop",
    "Fail",
    "ModelRequest",
    "ModelServer",
    "Say",
    "UseTools",
]

_PATHS = {
    "/v1/chat/completions": "openai",
    "/v1/responses": "openai-responses",
    "/v1/messages": "anthropic",
}
FORMATS = tuple(_PATHS.values())
ALL_FORMATS = (*FORMATS, "gemini", "bedrock")
_AZURE = "/openai/{mount:v1|deployments/[^/]+}"
_PATHS |= {
    "/v1/embeddings": "embeddings",
    # Only a `Fail` can answer these.
    "/v1/audio/{task}": "audio",
    f"{_AZURE}/chat/completions": "openai",
    f"{_AZURE}/embeddings": "embeddings",
    "/openai{mount:(/v1)?}/responses": "openai-responses",
    "/v1beta/openai/chat/completions": "openai",
    model_gemini.PATH: "gemini",
    model_gemini.EMBEDDINGS_PATH: "gemini-embeddings",
    model_bedrock.PATH: "bedrock",
}
_DIALECTS = {"gemini": model_gemini, "bedrock": model_bedrock}


def _text(content):
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content or ())


@dataclass
class ModelRequest:
    # The `provider` that speaks it.
    format: str
    body: dict
    # Names are matched in any case.
    headers: object
    query: str = ""
    # As they arrived.
    path: str = ""
    data: bytes = b""
    model_in_path: str | None = None

    @property
    def model(self):
        return self.model_in_path or self.body["model"]

    @property
    def is_stream(self):
        return bool(self.body.get("stream")) or self.path.endswith(
            ("-stream", ":streamGenerateContent")
        )

    @property
    def _common(self):
        """The body, in the terms of one of the first three formats."""
        dialect = _DIALECTS.get(self.format)
        return dialect.as_chat(self.body) if dialect else self.body

    @property
    def system(self):
        texts = [self.body.get("system") or self.body.get("instructions"), *self._said("system")]
        return next((_text(text) for text in texts if text), None)

    @property
    def prompt(self):
        """The first thing that the user said."""
        return self._said("user")[0]

    @property
    def tools(self):
        """Their names on the wire."""
        tools = [tool.get("function", tool) for tool in self._common.get("tools", ())]
        return [tool["name"] for tool in tools if "name" in tool]

    @property
    def tool_answers(self):
        """The texts of the tool results so far."""
        return [text for _, text in self.tool_results]

    @property
    def tool_results(self):
        results = []
        for item in self._items():
            if item.get("role") == "tool":
                results.append((item["tool_call_id"], _text(item["content"])))
            elif item.get("type") == "function_call_output":
                results.append((item["call_id"], _text(item["output"])))
            elif item.get("type") == "tool_result":
                results.append((item["tool_use_id"], _text(item.get("content"))))
        return results

    @property
    def call_ids(self):
        calls = ("function", "function_call", "tool_use")
        return [i.get("call_id") or i["id"] for i in self._items() if i.get("type") in calls]

    @property
    def output_format(self):
        """The structured output asked for, with its `schema`; else None."""
        body = self._common
        nested = (body.get("text") or body.get("output_config") or {}).get("format", {})
        wanted = body.get("response_format", {}).get("json_schema", nested)
        return wanted if "schema" in wanted else None

    @property
    def messages(self):
        if self.format in ("gemini-embeddings", "audio"):
            return []
        messages = self._common.get("messages") or self.body["input"]
        if isinstance(messages, str):
            return [{"role": "user", "content": messages}]
        return [] if self.format == "embeddings" else messages

    def _said(self, role):
        return [_text(item["content"]) for item in self.messages if item.get("role") == role]

    def _items(self):
        for message in self.messages:
            yield message
            yield from message.get("tool_calls") or ()
            if isinstance(message.get("content"), list):
                yield from message["content"]


class ModelServer:
    def __init__(self, respond="ok", *, validate=True, ssl=None):
        self.respond = respond
        self.requests = []
        # The most requests that were open at one time.
        self.peak = 0
        self.in_flight = 0
        self._validate = validate
        self._ssl = ssl
        self._replies = []
        self._streams = []
        self._errors = []

    @property
    def respond(self):
        return self._respond

    @respond.setter
    def respond(self, respond):
        if callable(respond):
            self._respond = respond
        else:
            script = list(respond) if isinstance(respond, list) else [respond]
            self._respond = lambda _: script.pop(0) if len(script) > 1 else script[0]

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, kind, error, traceback):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._errors:
            raise self._errors[0]
        # Only now, so that the SDKs' slow import is no part of any reply's latency.
        if self._validate and kind is None:
            for request in {json.dumps(r.body): r for r in self.requests}.values():
                check_request(request)
            for wire_format, text in set(self._replies):
                check_reply(wire_format, json.loads(text))
            for wire_format, events in self._streams:
                check_events(wire_format, events)

    def wait_for_requests(self, count, seconds=30):
        deadline = time.monotonic() + seconds
        while len(self.requests) < count:
            assert time.monotonic() < deadline, f"got {len(self.requests)} of {count} requests"
            time.sleep(0.005)

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.add_routes(
            web.post(path, functools.partial(self._serve, name)) for path, name in _PATHS.items()
        )
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._ssl, backlog=1024).start()
        scheme = "https" if self._ssl else "http"
        self.url = f"{scheme}://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _serve(self, wire_format, http):
        data = await http.read()
        body = {} if wire_format == "audio" else json.loads(data)
        request = ModelRequest(wire_format, body, http.headers, http.query_string)
        request.path, request.data = http.rel_url.raw_path, data
        request.model_in_path = http.match_info.get("model")
        self.requests.append(request)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            return await self._answer(request, http)
        except Exception as error:
            self._errors.append(error)
            return web.json_response({"error": {"message": f"fake server: {error!r}"}}, status=400)
        finally:
            self.in_flight -= 1

    async def _answer(self, request, http):
        reply = self._respond(request)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, str):
            reply = Say(reply)
        if reply.delay:
            await asyncio.sleep(reply.delay)
        if isinstance(reply, Drop):
            http.transport.abort()
            return web.Response()
        if isinstance(reply, Fail):
            body = {"error": {"message": "it failed"}} if reply.body is None else reply.body
            if isinstance(body, bytes):
                return web.Response(body=body, status=reply.status, headers=reply.headers)
            text = body if isinstance(body, str) else json.dumps(body)
            return web.Response(text=text, status=reply.status, headers=reply.headers)
        body = spell(reply, request)
        self._replies.append((request.format, json.dumps(body)))
        if request.is_stream:
            events = list(as_events(body, request))
            self._streams.append((request.format, events))
            if request.format == "bedrock":
                data = model_bedrock.framed(events)
                return web.Response(body=data, content_type=model_bedrock.STREAM_TYPE)
            return web.Response(text=as_text(events, request), content_type="text/event-stream")
        if reply.usage is None:
            body.pop("usage", None)
        return web.json_response(body)
