"""Names containers after the process that made them, and removes those that it left behind.

A running worker ends with its connection. One that was created but not yet started when evalbot
was killed does not, nor does a build of `sandbox.setup`.
"""

import os
import re
import socket
import time
import uuid
from contextlib import suppress
from typing import Any

from evalbot.sandbox.docker.engine import DOCKER_ERRORS
from evalbot.values import digest

# Whether a process on another machine lives cannot be told, but none takes this long to start one.
LONGEST_IDLE_SECONDS = 3600
_NAME = re.compile(r"/evalbot-(?P<machine>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{12}")


def container_name() -> str:
    return f"evalbot-{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:12]}"


def remove_leftovers(client: Any) -> None:
    with suppress(*DOCKER_ERRORS):
        for container in client.containers(all=True, filters={"name": "^/?evalbot-"}):
            if _is_abandoned(container):
                with suppress(*DOCKER_ERRORS):  # Another run may be at it too.
                    client.remove_container(container["Id"], force=True, v=True)


def _is_abandoned(container: dict[str, Any]) -> bool:
    if not (name := next(filter(None, map(_NAME.fullmatch, container["Names"] or ())), None)):
        return False
    if name["machine"] == _machine() and os.name == "posix":
        return not _is_alive(int(name["pid"]))
    is_old: bool = time.time() - container["Created"] > LONGEST_IDLE_SECONDS
    return is_old and container["State"] != "running"


def _machine() -> str:
    """Where process ids mean the same: jobs in containers may share one engine and one name."""
    namespace = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
    return digest([socket.gethostname(), namespace])[:8]


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
