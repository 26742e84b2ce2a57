"""Starts the app's server, makes the requests that evalbot hands it, and ends the server.

It runs as a command does. Its output is the last response, and its status is 1 if there is none.
"""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

# An app takes this long at most to finish its work, and its hooks to report.
_PARTING_SECONDS = 5
_DYING_SECONDS = 0.01
_LARGEST_BODY = 11 * 2**20


class Server:
    def __init__(self, line: str, port: int) -> None:
        self.port = port
        self._is_parting = False
        # A signal that is ignored here would be ignored by the server too.
        signal.signal(signal.SIGINT, lambda *_: None)

        self._child = subprocess.Popen(
            ["/bin/sh", "-c", line], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        # It ends once every process of the server has.
        self._printing = threading.Thread(target=self._pass_output_on, daemon=True)
        self._printing.start()

    def address(self) -> str:
        while not (host := listening_on(self.port)):
            self._printing.join(0.01)
            if not self._printing.is_alive() and (status := self._child.poll()) is not None:
                sys.exit(f"It ended with status {status} before it listened on port {self.port}.")
        return host

    def has_crashed(self) -> bool:
        """A process that dies closes its sockets one by one, and is reaped after that."""
        self._printing.join(_DYING_SECONDS)
        if not listening_on(self.port):
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(1)
        return bool(self._child.poll())

    def end(self) -> None:
        """As Ctrl-C does, since SIGTERM would skip Python's `atexit`."""
        self._is_parting = True
        os.killpg(0, signal.SIGINT)
        self._printing.join(_PARTING_SECONDS)

    def fail(self, cause: str) -> None:
        self._printing.join(0.2)
        self.end()
        sys.exit(f"It gave no whole response ({cause}).")

    def _pass_output_on(self) -> None:
        assert self._child.stdout
        while chunk := os.read(self._child.stdout.fileno(), 2**16):
            if not self._is_parting:
                os.write(2, chunk)


def listening_on(port: int) -> str | None:
    for host in ("127.0.0.1", "::1"):
        with suppress(OSError), socket.create_connection((host, port)) as connection:
            # The kernel may connect a socket to itself, where nothing listens.
            if connection.getsockname()[1] != port:
                return host
    return None


def tell_evalbot(topic: str, message: Any) -> Any:
    gateway = urlsplit(os.environ["EVALBOT_GATEWAY"])
    connection = HTTPConnection(gateway.netloc)
    connection.request("POST", f"{gateway.path}/evalbot/{topic}", json.dumps(message))
    return json.load(connection.getresponse())


def respond(host: str, server: Server, request: dict[str, Any]) -> dict[str, Any]:
    connection = HTTPConnection(host, server.port)
    body = request["body"] and request["body"].encode(errors="replace")
    headers = {"host": f"localhost:{server.port}", **request["headers"]}
    connection.request(request["method"], request["path"], body, headers)
    with connection.getresponse() as response:
        text = response.read(_LARGEST_BODY).decode(errors="replace")
        if response.length and len(text) < _LARGEST_BODY // 4:
            raise HTTPException("its body was cut short")
        # Such a body ends with the connection, whyever that does.
        if response.length is None and not response.chunked and server.has_crashed():
            raise HTTPException("it crashed")
        return {"status": response.status, "headers": response.getheaders(), "body": text}


def main(line: str, port: int) -> None:
    if listening_on(port):
        tell_evalbot("cannot", {"reason": f"port {port} is taken by something other than the app"})
    server = Server(line, port)
    host, response = server.address(), None
    while request := tell_evalbot("server", response):
        try:
            response = respond(host, server, request)
        except (OSError, HTTPException) as error:
            server.fail(str(error))
    server.end()
    print(json.dumps(response))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
