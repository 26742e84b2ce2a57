"""Asks evalbot, before a tool's body runs, whether it may."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .values import shown

_address, _, PASSWORD = (
    os.environ.get("EVALBOT_GATEWAY", "").partition("127.0.0.1:")[2].partition("/")
)
GATEWAY = "127.0.0.1", int(_address or 0)
# The tools whose calls this process would see.
visible: set[str] = set()
# The tool whose body is running. One call can pass several points of interception.
_running: ContextVar[Call | None] = ContextVar("evalbot_tool", default=None)


class ToolFailed(Exception):
    """What a stub's `fails` raises."""


class Call:
    """One call of a tool. Unless it is `held`, its body is to `run`."""

    def __init__(self, name: str, args: Any, call_id: str | None = None) -> None:
        self.name = name
        # What its body raised, where the framework made an answer of that.
        self.caught: BaseException | None = None
        outer = _running.get()
        within = outer.name if outer else None
        question = {"name": name, "args": shown(args), "id": call_id, "within": within}
        self._verdict = ask("tool-called", question)
        self.held: bool = self._verdict["held"]
        self.error: str | None = self._verdict.get("error")

    @property
    def answer(self) -> Any:
        if self.error is not None:
            raise ToolFailed(self.error)
        return self._verdict["answer"]

    @property
    def text(self) -> str:
        """The answer or the error, as a model is told it."""
        if self.error is not None:
            return f"Error: {self.error}"
        answer = self.answer
        return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)

    def run(self, body: Callable[[], Any]) -> Any:
        with self._watched():
            return self._returned(body())

    async def run_async(self, body: Callable[[], Awaitable[Any]]) -> Any:
        with self._watched():
            return self._returned(await body())

    def _returned(self, value: Any) -> Any:
        # LangChain has wrapped the answer in a message by now.
        answer = value.content if type(value).__name__ == "ToolMessage" else value
        self._report(
            {"error": _described(self.caught)} if self.caught else {"answer": shown(answer)}
        )
        return value

    @contextmanager
    def _watched(self) -> Iterator[None]:
        outer = _running.set(self)
        try:
            yield
        except Exception as error:
            self._report({"error": _described(error)})
            raise
        finally:
            _running.reset(outer)

    def _report(self, ending: dict[str, Any]) -> None:
        if "number" in self._verdict:
            ask("tool-ended", {"number": self._verdict["number"], **ending})


def caught(error: BaseException) -> None:
    """Notes that the running tool raised this, although it will return."""
    if call := _running.get():
        call.caught = error


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def announce() -> None:
    if visible:
        ask("tools-visible", {"names": sorted(visible)})


def give_up(reason: str) -> None:
    """Makes the eval an error. evalbot ends the process, so the app cannot catch it."""
    ask("cannot", {"reason": reason})


def ask(topic: str, message: dict[str, Any]) -> Any:
    """Over a bare socket, since an app may replace or instrument the HTTP clients."""
    import socket

    body = json.dumps(message).encode()
    path = "/".join(filter(None, [PASSWORD, "evalbot", topic]))
    with socket.socket() as connection:
        connection.settimeout(None)
        connection.connect(GATEWAY)
        head = f"POST /{path} HTTP/1.0\r\ncontent-length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        with connection.makefile("rb") as response:
            return json.loads(response.read().partition(b"\r\n\r\n")[2])
