"""A running worker, whichever back end holds it."""

import asyncio
from abc import ABC, abstractmethod
from typing import Literal

from evalbot.errors import CannotEvaluate
from evalbot.sandbox import programs, wire
from evalbot.wording import gist

Backend = Literal["docker", "local"]

START_SECONDS = 60


class NoDocker(Exception):
    """There is no engine, or no image: its arguments are the cause and the remedy."""


class NoRuntime(CannotEvaluate):
    """The image has nothing that could run this worker."""


class Worker(ABC):
    """A back end starts the program, and feeds its output to `lines` and `note_stderr`."""

    def __init__(self) -> None:
        self.lines = asyncio.StreamReader(limit=2 * wire.MAX_LINE_BYTES)
        # The longest that an app took to import here.
        self.import_seconds = 0.0
        self._stderr = b""

    @abstractmethod
    async def launch(self) -> None:
        """Starts the program and sends it its setup."""

    @abstractmethod
    def write(self, data: bytes) -> None:
        """Neither blocks nor fails: that a worker is gone shows in `lines`."""

    @abstractmethod
    async def close(self) -> None:
        """Leaves nothing behind, however far `launch` got."""

    @abstractmethod
    def start_failure(self, cause: str) -> CannotEvaluate:
        """The error, with its remedy, for a program that never became ready."""

    async def start(self) -> None:
        await self.launch()
        try:
            async with asyncio.timeout(START_SECONDS):
                greeting = await self.lines.readline()
        except TimeoutError:
            raise self.start_failure(f"no answer in {START_SECONDS} s") from None
        if greeting != wire.encode("ready"):
            self.note_stderr(greeting)
            raise self.start_failure(self.last_words or "it ended without a word")

    async def keep_alive(self) -> None:
        while True:
            await asyncio.sleep(programs.LEASE_SECONDS / 10)
            self.write(wire.encode("ping"))

    def note_stderr(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-2000:]

    @property
    def last_words(self) -> str:
        return gist(self._stderr.decode(errors="replace"), 500)
