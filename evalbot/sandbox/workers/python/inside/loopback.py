"""Catches an HTTP request to a port of the loopback that nothing in the sandbox serves.

Clients send those past the proxy, and have to, since the port may be a service's or the app's own.
"""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from . import imports, tools

NAMES = ("localhost", "127.0.0.1", "0.0.0.0", "::1")
OWN_PORTS = (tools.GATEWAY[1], *json.loads(os.environ.get("EVALBOT_PORTS", "[]")))

_Place = Callable[..., "tuple[str, int]"]
# The host and port for which the gateway stands in, while a client connects to them.
_caught: ContextVar[tuple[str, int] | None] = ContextVar("evalbot_loopback", default=None)
_served: set[int] = set()


def watch() -> None:
    def of_httpcore(connection: Any, *_: Any) -> tuple[str, int]:
        return "" if connection._uds else connection._origin.host.decode(), connection._origin.port

    clients: dict[str, tuple[str, str, _Place]] = {
        "http.client": ("HTTPConnection", "connect", lambda it: (it.host, it.port)),
        "urllib3.connection": ("HTTPConnection", "_new_conn", lambda it: (it.host, it.port)),
        "aiohttp.connector": (
            "TCPConnector",
            "_create_connection",
            lambda _, request, *__: (request.url.host, request.url.port),
        ),
    }
    for package in ("httpcore", "httpcore2"):
        clients[f"{package}._sync.connection"] = "HTTPConnection", "_connect", of_httpcore
        clients[f"{package}._async.connection"] = "AsyncHTTPConnection", "_connect", of_httpcore
    for name, client in clients.items():
        imports.after(name, functools.partial(_watch_client, *client))


def note_own_servers(socket: Any) -> None:
    """For the local sandbox, where any of the app's processes may then try to reach one."""
    real = socket.socket.listen

    def listen(self: Any, *args: Any) -> None:
        real(self, *args)
        if isinstance(address := self.getsockname(), tuple) and address[1] not in OWN_PORTS:
            open(_mark_of(address[1]), "w").close()

    socket.socket.listen = listen


def is_the_apps(port: int) -> bool:
    return os.path.exists(_mark_of(port))


def _mark_of(port: int) -> str:
    return f"{os.path.dirname(imports.APP)}/tmp/.evalbot-port-{port}"


def _watch_client(kind: str, method: str, place_of: _Place, module: Any) -> None:
    import inspect

    if not (real := getattr(getattr(module, kind, None), method, None)):
        return

    def connect(*args: Any, **kwargs: Any) -> Any:
        with _connecting_to(*place_of(*args)):
            return real(*args, **kwargs)

    async def connect_async(*args: Any, **kwargs: Any) -> Any:
        with _connecting_to(*place_of(*args)):
            return await real(*args, **kwargs)

    wrapper = connect_async if inspect.iscoroutinefunction(real) else connect
    setattr(getattr(module, kind), method, functools.wraps(real)(wrapper))


@contextmanager
def _connecting_to(host: str, port: int) -> Iterator[None]:
    is_new = host.lower() in NAMES and port not in (*OWN_PORTS, *_served)
    is_caught = (
        is_new and not _is_served(port) and tools.ask("unserved", {"host": host, "port": port})
    )
    if is_caught:
        _divert_sockets()
    before = _caught.set((host, port) if is_caught else None)
    try:
        yield
    finally:
        _caught.reset(before)
    # Only now, since a server that the app waits for may have started in between.
    if is_new and not is_caught:
        _served.add(port)
        tools.ask("served", {"port": port})


def _is_served(port: int) -> bool:
    """In a container, by a service or the app. Trying to connect would disturb the server."""
    if "EVALBOT_LOCAL" not in os.environ:
        for table in ("tcp", "tcp6"):
            with suppress(OSError), open(f"/proc/net/{table}") as rows:
                for _, address, _, state, *_ in map(str.split, rows):
                    if address.endswith(f":{port:04X}") and state == "0A":
                        return True
    return False


@functools.cache
def _divert_sockets() -> None:
    import socket
    from binascii import b2a_base64

    real = socket.socket.connect
    credentials = b2a_base64(f"evalbot:{tools.PASSWORD}".encode(), newline=False).decode()

    def connect(self: socket.socket, address: Any) -> None:
        if not (place := _caught.get()) or address[1] != place[1]:
            return real(self, address)
        timeout, (host, port) = self.gettimeout(), tools.GATEWAY
        self.settimeout(None)
        real(self, (f"::ffff:{host}" if self.family == socket.AF_INET6 else host, port))
        head = f"CONNECT {place[0]}:{place[1]} HTTP/1.1\r\nproxy-authorization: Basic {credentials}"
        self.sendall(f"{head}\r\n\r\n".encode())
        self.recv(2**10)
        return self.settimeout(timeout)

    socket.socket.connect = connect  # type: ignore[method-assign, assignment]
