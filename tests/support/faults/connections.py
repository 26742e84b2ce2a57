"""How a server of `http.server` can fail to answer."""

import os
import socket
import struct
from contextlib import suppress

WAYS = ("stall", "reset", "cut")


def break_off(handler, way, status, headers, body, random):
    """Sends none of the answer or a part, and raises to end the handler."""
    lines = [f"HTTP/1.1 {status} Status", *(f"{name}: {value}" for name, value in headers.items())]
    head = "\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode()
    cut = random.choice([random.randrange(len(head)), random.randrange(len(head + body))])
    connection = handler.request
    with suppress(OSError):
        connection.sendall((head + body)[: cut if way == "cut" else random.choice([0, cut])])
        # For as long as the client waits, so that one without a time limit hangs.
        while way == "stall" and connection.recv(1024):
            pass
        if way == "reset":
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(connection.detach())
    handler.server.handle_error = lambda *_: None
    raise ConnectionAbortedError
