"""Stands in for a container's limits, against accidents. It is no security boundary."""

from __future__ import annotations

import os
import resource
import sys
from contextlib import suppress
from typing import Any

_NETWORK = ("connect", "bind", "sendto", "sendmsg", "getaddrinfo", "getnameinfo")
_LOOKUPS = ("gethostbyname", "gethostbyaddr")
_PROCESSES = ("system", "exec", "fork", "forkpty", "posix_spawn", "spawn")
_REFUSED = {
    **{f"socket.{name}": "the network (use tools.call)" for name in _NETWORK + _LOOKUPS},
    **{f"os.{name}": "child processes" for name in _PROCESSES},
    "subprocess.Popen": "child processes",
}
# The audit events that change files, and how many of their leading arguments are paths.
_CHANGES = {
    "os.mkdir": 1,
    "os.remove": 1,
    "os.rmdir": 1,
    "os.truncate": 1,
    "os.chmod": 1,
    "shutil.rmtree": 1,
    "os.rename": 2,
    "os.link": 2,
    "os.symlink": 2,
}


def confine(folder: str, memory: int) -> None:
    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in _REFUSED:
            raise PermissionError(f"the local sandbox refuses {_REFUSED[event]}")
        writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
        for path in args[: 1 if writes else _CHANGES.get(event, 0)]:
            if not isinstance(path, int) and not _is_writable(os.fsdecode(path), folder):
                raise PermissionError(f"the local sandbox refuses changes to {path}")

    with suppress(ValueError, OSError):  # macOS does not take the limit.
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    sys.addaudithook(audit)


def _is_writable(path: str, folder: str) -> bool:
    devices = (os.devnull, "/dev/stdout", "/dev/stderr")
    return path in devices or (os.path.realpath(path) + os.sep).startswith(folder + os.sep)
