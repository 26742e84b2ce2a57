"""Prepares any Python process of the app, as its `sitecustomize`."""

from __future__ import annotations

import atexit
import json
import os
import random
import sys
from collections.abc import Callable
from typing import Any

from . import background, checkout, footprint, frameworks, imports, loopback, patches, tools


class Clock:
    now = 0.0
    on_read: Callable[[], None] | None = None

    def read(self) -> float:
        if self.on_read:
            self.on_read()
        return self.now


_LOOPBACK = (None, "", "::", "::ffff:127.0.0.1", *loopback.NAMES)

clock = Clock()
_seed = 0


def prepare() -> None:
    if "EVALBOT_GATEWAY" not in os.environ:
        return
    if "EVALBOT_NOW" in os.environ:
        from ..determinism import hold_clock

        clock.now = float(os.environ["EVALBOT_NOW"])
        hold_clock(clock.read)
    seed(int(os.environ.get("EVALBOT_SEED", 0)))
    sys.addaudithook(_refuse_network if "EVALBOT_LOCAL" in os.environ else _report_addresses)
    if "EVALBOT_CHECKOUT" in os.environ:
        checkout.prefer_the_copy(os.environ["EVALBOT_CHECKOUT"])
    if "EVALBOT_FOOTPRINT" in os.environ:
        footprint.watch()
    imports.after("numpy.random", lambda module: module.seed(_seed))
    imports.after("certifi", _trust_the_gateway)
    loopback.watch()
    if "EVALBOT_LOCAL" in os.environ:
        imports.after("socket", loopback.note_own_servers)
    frameworks.watch()
    patches.watch(json.loads(os.environ.get("EVALBOT_PATCHES", "[]")))
    atexit.register(tools.announce)
    if "EVALBOT_SERVER" in os.environ:
        # A thread that a request's handler starts is a daemon, as the handler's own is.
        atexit.register(background.wait_for_threads)


def seed(number: int) -> None:
    """Also for a NumPy that is imported later."""
    global _seed
    _seed = number
    random.seed(number)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(number)


def _trust_the_gateway(certifi: Any) -> None:
    """Many clients name certifi's file themselves, and so ignore SSL_CERT_FILE."""
    path = os.environ.get("SSL_CERT_FILE") or certifi.where()
    certifi.where = lambda: path


def _refuse_network(event: str, args: tuple[Any, ...]) -> None:
    """Stands in for a container's lack of one, against accidents."""
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        if not isinstance(args[1], tuple):
            return
        host, port = args[1][:2]
        if host in _LOOPBACK and port in loopback.OWN_PORTS:
            return
        if host in _LOOPBACK and _connects(event, args) and loopback.is_the_apps(port):
            tools.ask("missed", {"host": f"{host}:{port}", "why": "own"})
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host, port = (*args, None)[:2]
        host = host.decode() if isinstance(host, bytes) else host
    else:
        return
    if host not in _LOOPBACK and port and (event == "socket.getaddrinfo" or _connects(event, args)):
        # The app may swallow the refusal, and its request would then go unseen.
        tools.ask("missed", {"host": host, "why": "local"})
    if host not in _LOOPBACK or not event.startswith("socket.get"):
        raise ConnectionRefusedError("the local sandbox refuses the network")


def _report_addresses(event: str, args: tuple[Any, ...]) -> None:
    """A container's worker sees the names that are looked up, but not a connection to a number."""
    if event == "socket.connect" and _connects(event, args):
        host = args[1][0]
        if host not in _LOOPBACK and (":" in host or host.replace(".", "").isdigit()):
            tools.ask("missed", {"host": host, "why": "unseen"})


def _connects(event: str, args: tuple[Any, ...]) -> bool:
    """Programs find their own address by connecting over UDP, which sends nothing."""
    import socket

    is_internet = event == "socket.connect" and args[0].family in (socket.AF_INET, socket.AF_INET6)
    return is_internet and args[0].type == socket.SOCK_STREAM and isinstance(args[1][0], str)
