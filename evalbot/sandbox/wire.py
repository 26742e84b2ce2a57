"""The stream between evalbot and a worker: lines of `kind JSON`.

A worker is a supervisor, which runs no repository code, and a runner, which does. Only the
supervisor holds the stream, so it can stop the runner at any moment and say how it ended.

To a worker, after one line of setup:
    job       run this
    answer    the value or error of the call with this id
    stop      kill the runner
    ping      evalbot is still there

From a supervisor:
    ready     setup is done
    overflow  the runner sent a line over the limit
    ended     the job is over and cleaned up after; always the last word on a job

From a runner, relayed, and as untrusted as its code:
    started, log, absent, call, unsupported, result

A worker for own code gets a line for each file after its setup, and says `loading` before an
import. In a workspace, a job either has the `launch` of what it runs, or files to `put` there.
Its listeners only carry the bytes of the app's connections, each of which has a number:
    open      from the worker, with the gateway's port
    data      either way, in base64
    close     either way: no more will come
    lookup    from the worker: the app asked for the address of this name
    counted   to the worker: the app made a request that each replay has to make itself
"""

import json
from datetime import UTC, datetime

from evalbot.errors import CannotEvaluate
from evalbot.json_text import parse_json
from evalbot.values import Json

MAX_MESSAGE_BYTES = 10 * 2**20
MAX_LINE_BYTES = MAX_MESSAGE_BYTES + 1024
MAX_LOG_CHARS = 2**16


def encode(kind: str, body: Json = None) -> bytes:
    try:
        return f"{kind} {json.dumps(body, allow_nan=False)}\n".encode()
    except (TypeError, ValueError) as error:
        raise CannotEvaluate(f"code can only be given JSON values: {error}") from error


def decode(line: bytes) -> tuple[str, Json]:
    """A line's kind and value. Raises ValueError if the line is no message."""
    kind, _, text = line.partition(b" ")
    return kind.decode(), parse_json(text.decode(), any_depth=True)


def timestamp(time: datetime | None) -> float | None:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else None
