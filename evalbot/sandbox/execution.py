"""One job on one worker: its clock, its calls to the host, and how it ended."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from evalbot.errors import FilesWanted, StepFailed, Unavailable
from evalbot.sandbox import wire
from evalbot.sandbox.protocol import JobResult
from evalbot.sandbox.worker import START_SECONDS, Worker
from evalbot.values import Json, JsonObject
from evalbot.wording import gist, shorten

# The clock stands still during calls, so a loop of calls needs a bound of its own.
MAX_CALLS = 10_000
MAX_CALL_BYTES = 10 * wire.MAX_MESSAGE_BYTES
STOP_SECONDS = 10

T = TypeVar("T")


class NeverStarted(Unavailable):
    """The worker was gone before the code ran, so another one can take the job."""


class Hopeless(StepFailed):
    """Every job on such a worker would end this way, and take as long over it."""


class RunningJob(ABC):
    def __init__(self, request: bytes, language: str, timeout: float) -> None:
        self._request = request
        self._language = language
        self._timeout = timeout
        self._calls: set[asyncio.Task[Any]] = set()
        self._calls_made = self._call_bytes = 0
        self._logs = ""
        self._absent_read: dict[str, None] = {}
        self._result: JobResult | None = None
        self._stopped_for: JobResult | Exception | None = None
        self._seconds_left = timeout
        self._timer: asyncio.TimerHandle | None = None
        self._started_at = self._returned_at = self._waiting_since = math.inf
        self._ran_until = 0.0
        self._taken = self._ended = False
        self._is_sent = False
        self.worker_is_clean = False

    @property
    def is_slow(self) -> bool:
        """Whether jobs that queue behind this one are better off with another worker."""
        # Another worker has to pay for the app's import first.
        now = time.monotonic() - self._worker.import_seconds / 4
        return now - self._waiting_since > 0.003 or now - self._started_at > 0.1

    async def run(self, worker: Worker) -> JobResult:
        self._worker = worker
        worker.write(self._request)
        self._is_sent = True
        if self._stopped_for:
            worker.write(wire.encode("stop"))
        try:
            ending = await self._listen()
            if self._calls and ending and not self._stopped_for:
                await asyncio.wait(self._calls)
        finally:
            self._pause_clock()
            for call in self._calls:
                call.cancel()
            await asyncio.gather(*self._calls, return_exceptions=True)
        outcome = self._outcome(ending)
        logs = shorten(self._logs, wire.MAX_LOG_CHARS)
        error = outcome.error and gist(outcome.error, 2000)
        absent = tuple(self._absent_read)
        seconds = max(0.0, min(self._ran_until, self._returned_at) - self._started_at)
        status, value = outcome.status, outcome.value
        return JobResult(status, value, error, logs, absent, seconds)

    def abandon(self) -> None:
        """Stops the job, at any point. `run` still hears the worker out, so it can take another."""
        reason = JobResult("timed_out", error="it was stopped")
        if not self._is_sent:
            self._stopped_for = reason
        elif not self._ended:
            self._stop(reason)
            for call in self._calls:
                call.cancel()

    def overflow(self) -> None:
        self._fail(f"a result or call is over {wire.MAX_MESSAGE_BYTES >> 20} MiB")

    @abstractmethod
    def _takes(self, kind: str, body: Json) -> bool:
        """Acts on a message that only this kind of job has, and says whether it was one."""

    async def _listen(self) -> JsonObject | None:
        """Returns the supervisor's last word, or None if the worker was lost."""
        try:
            with suppress(TimeoutError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                async with asyncio.timeout(START_SECONDS) as self._patience:
                    while True:
                        if ending := self._receive(await self._worker.lines.readuntil()):
                            return ending
            return None
        finally:
            self._ended = True

    def _receive(self, line: bytes) -> JsonObject | None:
        try:
            message = wire.decode(line)
        except ValueError as flaw:
            message = ("unreadable", str(flaw)) if line.startswith(b"result ") else ("", None)
        if not self._result:
            self._ran_until = time.monotonic()
        if message[0] in ("call", "open", "data"):
            self._call_bytes += len(line)
            self._limit_calls()
        if self._takes(*message):
            return None
        match message:
            case "started", _ if self._started_at == math.inf:
                self._started_at = time.monotonic()
                self._allow(self._timeout)
            case "log", str(text):
                self._logs += text[: wire.MAX_LOG_CHARS + 1 - len(self._logs)]
            case "result", {"error": str(error)}:
                self._result = JobResult("threw", error=error)
            case "result", {"value": value}:
                self._result = JobResult("returned", value)
            case "wanted", _:
                self._stopped_for = FilesWanted()
            case "overflow", _:
                self.overflow()
            case "unreadable", cause:
                self._fail(f"the result is not JSON that can be read: {cause}")
            case "ended", {"clean": bool(clean)} as ending:
                self.worker_is_clean = clean
                return dict(ending)
            case _:
                self._fail("the code wrote to a file descriptor that belongs to the sandbox")
        return None

    def _outcome(self, ending: JsonObject | None) -> JobResult:
        if isinstance(self._stopped_for, Exception):
            raise self._stopped_for
        # A result that crossed the order to stop is late only because evalbot was busy.
        if self._stopped_for and not (self._result and self._stopped_for.status == "timed_out"):
            return self._stopped_for
        if self._result:
            return self._result
        if self._taken and ending:
            return JobResult("threw", error=self._death(ending.get("exit")))
        self.worker_is_clean = False
        lost = Unavailable if self._taken else NeverStarted
        cause = self._worker.last_words or "something outside the code ended it"
        raise lost(f"the sandbox's worker was lost ({cause}); try again")

    def _death(self, how: Json) -> str:
        if how == "SIGKILL" or (how == "SIGABRT" and self._language == "javascript"):
            return f"the code was killed ({how}), most likely for memory: see `sandbox.memory`"
        if isinstance(how, str):
            return f"the code was killed ({how})"
        return f"the code exited with status {how} instead of returning"

    def _limit_calls(self) -> None:
        if self._calls_made > MAX_CALLS or self._call_bytes > MAX_CALL_BYTES:
            self._fail(f"the code made over {MAX_CALLS:,} calls, or {MAX_CALL_BYTES >> 20} MiB")

    def _begin_call(self, work: Callable[[], Awaitable[T]]) -> asyncio.Task[T | None]:
        """Does it off the clock. It gives None once the job is being stopped."""
        self._calls_made += 1
        self._limit_calls()
        self._pause_clock()
        self._waiting_since = min(self._waiting_since, time.monotonic())
        call = asyncio.create_task(self._answer(work))
        self._calls.add(call)
        call.add_done_callback(self._end_call)
        return call

    async def _answer(self, work: Callable[[], Awaitable[T]]) -> T | None:
        try:
            return None if self._stopped_for else await work()
        except Exception as error:
            self._stop(error)
            return None

    def _end_call(self, call: asyncio.Task[Any]) -> None:
        self._calls.discard(call)
        if not self._calls:
            self._waiting_since = math.inf
            self._resume_clock()

    def _allow(self, seconds: float) -> None:
        """Sets the clock, now that the worker has taken the job."""
        self._taken = True
        if not self._stopped_for:
            self._wait_at_most(None)
        self._pause_clock()
        self._seconds_left = seconds
        self._resume_clock()

    def _time_is_up(self) -> None:
        self._stop(JobResult("timed_out", error=f"timed out after {self._timeout:g} s"))

    def _resume_clock(self) -> None:
        if not (self._ended or self._timer or self._calls):
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(self._seconds_left, self._time_is_up)

    def _pause_clock(self) -> None:
        if self._timer:
            self._seconds_left = self._timer.when() - asyncio.get_running_loop().time()
            self._timer.cancel()
            self._timer = None

    def _fail(self, error: str) -> None:
        self._stop(JobResult("threw", error=error))

    def _stop(self, reason: JobResult | Exception) -> None:
        if not self._stopped_for:
            self._stopped_for = reason
            self._worker.write(wire.encode("stop"))
            self._wait_at_most(asyncio.get_running_loop().time() + STOP_SECONDS)

    def _wait_at_most(self, deadline: float | None) -> None:
        if not (self._ended or self._patience.expired()):
            self._patience.reschedule(deadline)
