"""Makes HTTP requests of the bytes that a worker's listener carries. CONNECT and TLS end here."""

import asyncio
import base64
import logging
import math
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from aiohttp import web
from yarl import URL

from evalbot.sandbox import wire
from evalbot.sandbox.own_code.authority import context_for
from evalbot.sandbox.protocol import HttpRequest, HttpResponse
from evalbot.values import Json, JsonObject

_TLS_HANDSHAKE = b"\x16"
_HTTP_2 = b"PRI * HTTP/2"
_LONGEST_HEAD = 2**16
# Where OpenTelemetry's collectors take gRPC.
_TELEMETRY_PORT = "4317"


class Job(Protocol):
    @property
    def returned_at(self) -> float:
        """By `time.monotonic`; infinite until then."""

    def tell(self, kind: str, body: Json = None) -> None: ...

    def ask(self, request: HttpRequest) -> asyncio.Task[HttpResponse | None]: ...

    def report(self, topic: str, message: JsonObject) -> None: ...

    def overflow(self) -> None: ...

    def unread(self, response: HttpResponse, waited: float) -> None: ...


class Connection(asyncio.Transport):
    """One connection of the app's, as the transport of aiohttp's server.

    `port` is the gateway's own. With a `password`, a client has to give it: as a proxy's, or as
    the first part of its path.
    """

    def __init__(self, job: Job, number: int, port: int, password: str) -> None:
        super().__init__()
        self._job, self._number, self._port, self._password = job, number, port, password
        # What came before it was known whether this is CONNECT, TLS or HTTP.
        self._head: bytes | None = b""
        # The host that CONNECT or the TLS handshake named.
        self._host = self._tunnel_port = ""
        self._is_tunnel = self._is_closed = self._is_secured = False
        # Whether the client speaks only HTTP/2, as those of gRPC do.
        self._is_http_2 = False
        self._tls: ssl.SSLObject | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        limits: dict[str, Any] = dict.fromkeys(("max_line_size", "max_field_size"), _LONGEST_HEAD)
        self._http = web.Server(self._handle, access_log=None, logger=_SILENT, **limits)()
        self._http.connection_made(self)
        self._answer: asyncio.Task[HttpResponse | None] | None = None
        self._ending: asyncio.Task[None] | None = None
        self._sent = 0
        self._asked_at = self._ended_at = math.inf
        # The latest response, after how many bytes it starts, and how many the client took in all.
        self._response: tuple[HttpResponse, int] | None = None
        self._taken: int | None = None

    def receive(self, data: bytes) -> None:
        if self._head is not None:
            data = self._begin(self._head + data)
        if data and self._tls:
            data = self._decrypt(self._tls, data)
        if self._is_http_2 and not self._is_closed:
            self._refuse("telemetry" if self._tunnel_port == _TELEMETRY_PORT else "http2")
        if data and not self._is_closed:
            self._http.data_received(data)

    def end(self) -> None:
        """The client will send no more, and may still wait for its answer."""
        self._ended_at = min(self._ended_at, time.monotonic())
        self._ending = self._ending or asyncio.create_task(self._close_when_answered())

    def gone(self, taken: int) -> None:
        """The connection is over, and the client read no more than this many bytes."""
        self._taken = taken
        self._report_unread()

    async def shut(self) -> None:
        """The app is gone. A request that it sent without waiting still counts."""
        await _let_aiohttp_read()
        self.close()

    def _report_unread(self) -> None:
        if self._response and self._taken is not None:
            (response, start), self._response = self._response, None
            if self._taken <= start:
                self._job.unread(response, self._waited)

    @property
    def _waited(self) -> float:
        return min(self._ended_at, self._job.returned_at, time.monotonic()) - self._asked_at

    async def _close_when_answered(self) -> None:
        await _let_aiohttp_read()
        if self._answer:
            await asyncio.wait([self._answer])
            await _let_aiohttp_read()
        self.close()

    def _begin(self, data: bytes) -> bytes:
        """Returns what is for TLS or HTTP, once that is known."""
        self._head = data
        if b"CONNECT ".startswith(data[:8]):
            head, is_whole, rest = data.partition(b"\r\n\r\n")
            if is_whole and self._admits(head.decode("latin-1")):
                host, _, self._tunnel_port = head.split()[1].decode("latin-1").rpartition(":")
                self._host, self._is_tunnel = host.strip("[]"), True
                self._send(b"HTTP/1.1 200 OK\r\n\r\n")
                return self._begin(rest)
            if is_whole or len(data) > _LONGEST_HEAD:
                self.close()
            return b""
        self._head = None
        self._is_http_2 = data.startswith(_HTTP_2)
        if data.startswith(_TLS_HANDSHAKE):
            self._is_http_2 = b"\x02h2" in data and b"http/1.1" not in data
            self._tls = _FRONT.wrap_bio(self._incoming, self._outgoing, server_side=True)
            self._tls.on_name = self._choose_certificate  # type: ignore[attr-defined]
        return data

    def _admits(self, credentials: str) -> bool:
        expected = base64.b64encode(f"evalbot:{self._password}".encode()).decode()
        return not self._password or expected in credentials

    def _choose_certificate(self, name: str | None) -> ssl.SSLContext:
        self._host = name or self._host or "127.0.0.1"
        return context_for(self._host)

    def _decrypt(self, tls: ssl.SSLObject, data: bytes) -> bytes:
        self._incoming.write(data)
        plain = bytearray()
        try:
            with suppress(ssl.SSLWantReadError, ssl.SSLZeroReturnError):
                while chunk := tls.read(2**16):
                    plain += chunk
        except ssl.SSLError:
            if not self._is_secured:
                self._refuse("certificate")
            self.close()
        self._is_secured |= bool(plain)
        self._send(self._outgoing.read())
        return bytes(plain)

    def _refuse(self, why: str) -> None:
        """The app may swallow the failure, and its request would then go unseen."""
        if self._host and (self._is_tunnel or not self._password):
            self._job.report("missed", {"host": self._host, "why": why})
        self.close()

    async def _handle(self, sent: web.BaseRequest) -> web.StreamResponse:
        if not (address := self._address(sent)):
            return web.Response(status=404)
        if sent.headers.get("expect", "").lower() == "100-continue":
            self.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = bytearray()
        async for chunk in sent.content.iter_any():
            body += chunk
            if len(body) > wire.MAX_MESSAGE_BYTES:
                self._job.overflow()
                return web.Response(status=413)
        headers = {name.lower(): ", ".join(sent.headers.getall(name)) for name in sent.headers}
        self._asked_at = time.monotonic()
        self._answer = self._job.ask(HttpRequest(sent.method, *address, headers, bytes(body)))
        answer = await self._answer
        if not (answer and answer.is_incidental):
            self._job.tell("counted")
        if answer is None:
            self.close()
            return web.Response()
        if self._asked_at < self._job.returned_at < math.inf:
            # As after `Promise.race`, it may still be read, but too late to count.
            self._job.unread(answer, self._waited)
        else:
            self._response = answer, self._sent
            self._report_unread()
        response = web.Response(status=answer.status, headers=answer.headers, body=answer.body)
        if answer.is_incidental:
            # An import that kept the connection could not be reused.
            response.force_close()
        return response

    def _address(self, sent: web.BaseRequest) -> tuple[str, str] | None:
        """The request's origin and path; None for a stranger's."""
        own = f"127.0.0.1:{self._port}"
        if sent.raw_path.startswith("/"):
            scheme = "https" if self._tls else "http"
            url = URL(f"{scheme}://{sent.headers.get('host', own)}")
        else:
            url = URL(sent.raw_path)
        origin, path = str(url.origin()), sent.rel_url.raw_path_qs
        if origin == f"http://{own}":
            prefix = f"/{self._password}".rstrip("/")
            return ("", path.removeprefix(prefix)) if path.startswith(f"{prefix}/") else None
        is_known = self._is_tunnel or self._admits(sent.headers.get("proxy-authorization", ""))
        return (origin, path) if is_known else None

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self._tls and not self._is_closed:
            self._tls.write(data)
            data = self._outgoing.read()
        self._send(bytes(data))

    def _send(self, data: bytes) -> None:
        if data and not self._is_closed:
            self._sent += len(data)
            self._job.tell("data", [self._number, base64.b64encode(data).decode()])

    def close(self) -> None:
        """Without TLS's closing alert, which clients leave unread: see `gone`."""
        if self._is_closed:
            return
        self._is_closed = True
        self._job.tell("close", self._number)
        asyncio.get_running_loop().call_soon(self._http.connection_lost, None)

    abort = close

    def is_closing(self) -> bool:
        return self._is_closed

    def pause_reading(self) -> None:
        """The job limits how much can come."""

    resume_reading = pause_reading


async def _let_aiohttp_read() -> None:
    """It does no I/O here, but takes a few turns of the loop from the bytes to the handler."""
    for _ in range(8):
        await asyncio.sleep(0)


def _on_name(tls: Any, name: str | None, _: ssl.SSLContext) -> None:
    choose: Callable[[str | None], ssl.SSLContext] = tls.on_name
    tls.context = choose(name)


# Starts each handshake, and hands it on to the context of the host that the client names.
_FRONT = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
_FRONT.num_tickets = 0
_FRONT.sni_callback = _on_name
# A client that does not speak HTTP gets a 400, and nothing shows on evalbot's terminal.
_SILENT = logging.Logger("gateway", logging.CRITICAL)
