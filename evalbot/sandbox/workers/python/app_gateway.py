"""The worker's voice, and loopback listeners that carry each connection's bytes to evalbot."""

from __future__ import annotations

import itertools
import selectors
import socket
import threading
from binascii import a2b_base64, b2a_base64
from contextlib import suppress
from typing import Any

from .link import encode, write_all

_writing = threading.Lock()
# A record of the name that was asked for: type A, class IN, for a minute, 127.0.0.1.
_LOOPBACK_RECORD = bytes.fromhex("c00c000100010000003c00047f000001")
# A client's first read takes this many bytes, if there are as many.
_ONE_READ = 4096


def relay(line: bytes) -> None:
    with _writing:
        write_all(1, line)


def send(kind: str, body: Any = None) -> None:
    relay(encode(kind, body))


class _Connection:
    def __init__(self, number: int, client: socket.socket) -> None:
        self.number, self.client = number, client
        self.unsent = bytearray()
        self.is_reading, self.is_ending = True, False
        # How many bytes the client may have read, and how many of them the last write gave it.
        self.taken = self._last = 0

    def read(self) -> bytes:
        try:
            return self.client.recv(2**16)
        except ConnectionError as error:
            self._take_back(error)
            return b""

    def write(self) -> None:
        try:
            if self.unsent:
                sent = self.client.send(self.unsent)
                del self.unsent[:sent]
                self._last = sent if self.is_reading else 0
                self.taken += self._last
                # Only the next write shows that the client had hung up a moment before.
                self.client.send(b"")
        except BlockingIOError:
            pass
        except OSError as error:
            self._take_back(error)
            self.unsent.clear()

    def close(self) -> None:
        # Where its hanging up crossed a write, the reset follows the end of its input.
        if code := self.client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self._take_back(OSError(code, ""))
        self.client.close()

    def _take_back(self, error: OSError) -> None:
        """A client that hangs up on unread bytes resets the connection."""
        if isinstance(error, BrokenPipeError) or self._last <= _ONE_READ:
            self.taken -= self._last
        self._last = 0


class Listeners:
    """One thread serves all connections, since a container has few threads to give."""

    def __init__(self, setup: dict[str, Any]) -> None:
        # Whether the replay in progress made a request that another replay has to make too.
        self.asked = False
        self._is_open = False
        self._connections: dict[int, _Connection] = {}
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._selector = selectors.DefaultSelector()
        self._waker, woken = socket.socketpair()
        self._waker.setblocking(False)
        self._watch(woken, lambda: woken.recv(2**16))
        self.port = self._listen(0)
        for port in setup["ports"]:
            # A service may have it.
            with suppress(OSError):
                self._listen(port)
        if setup["contained"]:
            names = socket.socket(type=socket.SOCK_DGRAM)
            names.bind(("127.0.0.1", 53))
            self._watch(names, lambda: self._resolve(names))
        threading.Thread(target=self._serve, daemon=True).start()

    def open(self) -> None:
        self._is_open, self.asked = True, False

    def shut(self) -> None:
        """A connection that stayed open could be inherited by a later replay."""
        with self._lock:
            # The app may have sent a request just before it ended.
            for _ in range(2):
                self._act_on(self._selector.select(0))
            self._is_open = False
            for connection in list(self._connections.values()):
                self._drop(connection)

    def obey(self, kind: bytes, body: Any) -> None:
        if kind == b"counted":
            self.asked = True
            return
        number, data = body if kind == b"data" else (body, "")
        with self._lock:
            # The client may have hung up unnoticed.
            self._act_on(self._selector.select(0))
            if connection := self._connections.get(number):
                connection.unsent += a2b_base64(data)
                connection.is_ending |= kind == b"close"
                self._flush(connection)
                if connection.unsent:
                    with suppress(BlockingIOError):
                        self._waker.send(b".")

    def _listen(self, port: int) -> int:
        listener = socket.create_server(("127.0.0.1", port), backlog=256)
        self._watch(listener, lambda: self._accept(listener))
        return int(listener.getsockname()[1])

    def _watch(self, source: socket.socket, action: Any) -> None:
        source.setblocking(False)
        self._selector.register(source, selectors.EVENT_READ, action)

    def _serve(self) -> None:
        while True:
            ready = self._selector.select()
            with self._lock:
                self._act_on(ready)

    def _act_on(self, ready: list[tuple[selectors.SelectorKey, int]]) -> None:
        for key, _ in ready:
            with suppress(OSError):
                key.data()

    def _accept(self, listener: socket.socket) -> None:
        client = listener.accept()[0]
        if not self._is_open:
            return client.close()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        client.setblocking(False)
        connection = _Connection(next(self._numbers), client)
        self._connections[connection.number] = connection
        send("open", [connection.number, self.port])
        return self._flush(connection)

    def _carry(self, connection: _Connection) -> None:
        if connection.number not in self._connections:
            return
        with suppress(BlockingIOError):
            data = connection.read()
            if data and not connection.is_ending:
                send("data", [connection.number, b2a_base64(data, newline=False).decode()])
            elif not data and connection.is_reading:
                connection.is_reading = False
                send("close", connection.number)
        self._flush(connection)

    def _flush(self, connection: _Connection) -> None:
        """Sends what the client will take, and waits for whatever is left to do."""
        client, unsent = connection.client, connection.unsent
        connection.write()
        if connection.is_ending and not unsent:
            if not connection.is_reading:
                return self._drop(connection)
            # The connection stays, to show how the client hangs up.
            with suppress(OSError):
                client.shutdown(socket.SHUT_WR)
        with suppress(KeyError):
            self._selector.unregister(client)
        events = selectors.EVENT_WRITE if unsent else 0
        events |= selectors.EVENT_READ if connection.is_reading else 0
        if events:
            self._selector.register(client, events, lambda: self._carry(connection))
        return None

    def _drop(self, connection: _Connection) -> None:
        del self._connections[connection.number]
        with suppress(KeyError):
            self._selector.unregister(connection.client)
        connection.close()
        send("gone", [connection.number, connection.taken])

    def _resolve(self, names: socket.socket) -> None:
        """Answers a DNS query: every name has the address 127.0.0.1, and no other record."""
        query, asker = names.recvfrom(512)
        question = query[12 : query.find(b"\0", 12) + 5]
        record = _LOOPBACK_RECORD if question.endswith(b"\0\1\0\1") else b""
        if record and self._is_open and (name := _name_in(question)) != socket.gethostname():
            self.asked = True
            send("lookup", name)
        counts = bytes([0, 1, 0, bool(record), 0, 0, 0, 0])
        names.sendto(query[:2] + b"\x81\x80" + counts + question + record, asker)


def _name_in(question: bytes) -> str:
    """Each of a name's labels follows its length."""
    labels = []
    while question and (length := question[0]):
        labels.append(question[1 : length + 1].decode("latin-1"))
        question = question[length + 1 :]
    return ".".join(labels)
