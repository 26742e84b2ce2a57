"""The worker's voice, and a loopback listener that passes each HTTP request on to evalbot."""

from __future__ import annotations

import itertools
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from queue import SimpleQueue
from socketserver import ThreadingTCPServer
from typing import Any

from .link import encode, write_all

_writing = threading.Lock()


def relay(line: bytes) -> None:
    with _writing:
        write_all(1, line)


def send(kind: str, body: Any = None) -> None:
    relay(encode(kind, body))


class GatewayServer(ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False
    request_queue_size = 256

    def __init__(self, prefix: str, max_line: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.prefix = prefix
        self.max_line = max_line
        self.url = f"http://127.0.0.1:{self.server_address[1]}{prefix}"
        # The requests of the replay in progress, by number. None between replays.
        self.asked: dict[int, SimpleQueue[Any]] | None = None
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def open(self) -> None:
        self.asked = {}

    def shut(self) -> None:
        with self._lock:
            asked, self.asked = self.asked, None
        for waiting in (asked or {}).values():
            waiting.put(None)

    def ask(self, replay: object, request: list[Any]) -> Any:
        """evalbot's response; None once the replay that made the request is over."""
        waiting: SimpleQueue[Any] = SimpleQueue()
        with self._lock:
            if self.asked is None or self.asked is not replay:
                return None
            number = next(self._numbers)
            line = encode("call", {"id": number, "method": "http", "args": request})
            self.asked[number] = waiting
            relay(line if len(line) <= self.max_line else encode("overflow"))
        return waiting.get()

    def answer(self, answer: dict[str, Any]) -> None:
        if waiting := (self.asked or {}).get(answer["id"]):
            waiting.put(answer["value"])

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that was killed, or does not speak HTTP, only loses its own request."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: GatewayServer

    def _serve(self) -> None:
        self.close_connection = True
        replay, prefix = self.server.asked, self.server.prefix
        if not self.path.startswith(f"{prefix}/"):
            return self.send_error(404)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self._body().decode(errors="replace")
        response = self.server.ask(replay, [self.command, self.path[len(prefix) :], headers, body])
        if response is None:
            return self.send_error(503)
        data = response["body"].encode(errors="replace")
        self.send_response_only(response["status"])
        for name, value in response["headers"].items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(data)))
        # A connection that stayed open could be inherited by a later replay.
        self.send_header("connection", "close")
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(data)
        return None

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _body(self) -> bytes:
        """At most a little over the limit, which is enough to be refused."""
        limit = self.server.max_line
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(min(abs(int(self.headers.get("content-length", 0))), limit))
        body = bytearray()
        while len(body) < limit and (size := int(self.rfile.readline(99).split(b";")[0], 16)) > 0:
            body += self.rfile.read(min(size, limit))
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
