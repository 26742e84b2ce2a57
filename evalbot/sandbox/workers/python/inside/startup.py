"""Prepares any Python process of the app, as its `sitecustomize`."""

from __future__ import annotations

import atexit
import json
import os
import random
import sys
from collections.abc import Callable
from typing import Any

from . import checkout, frameworks, imports, patches, tools


class Clock:
    now = 0.0
    on_read: Callable[[], None] | None = None

    def read(self) -> float:
        if self.on_read:
            self.on_read()
        return self.now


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
    if "EVALBOT_LOCAL" in os.environ:
        sys.addaudithook(_refuse_network)
    if "EVALBOT_CHECKOUT" in os.environ:
        checkout.prefer_the_copy(os.environ["EVALBOT_CHECKOUT"])
    imports.after("numpy.random", lambda module: module.seed(_seed))
    frameworks.watch()
    patches.watch(json.loads(os.environ.get("EVALBOT_PATCHES", "[]")))
    atexit.register(tools.announce)


def seed(number: int) -> None:
    """Also for a NumPy that is imported later."""
    global _seed
    _seed = number
    random.seed(number)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(number)


def _refuse_network(event: str, args: tuple[Any, ...]) -> None:
    """Stands in for a container's lack of one, against accidents."""
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        refused = isinstance(args[1], tuple) and args[1][:2] != tools.GATEWAY[:2]
    else:
        is_lookup = event in ("socket.getaddrinfo", "socket.gethostbyname")
        refused = is_lookup and args[0] not in (None, "localhost", "127.0.0.1", b"127.0.0.1")
    if refused:
        raise ConnectionRefusedError("the local sandbox refuses the network")
