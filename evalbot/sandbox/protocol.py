"""What a sandbox is asked to run, and what it answers."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

from evalbot.json_text import parse_json
from evalbot.results.footprint import Footprint
from evalbot.spec.step import Language
from evalbot.values import Json, JsonObject


@dataclass(frozen=True)
class CodeJob:
    """A function body, and the variables that it sees."""

    language: Language
    code: str
    variables: JsonObject
    timeout: float
    # Steps that have no fixture. Reading one from `steps` is noted in the result.
    absent_steps: tuple[str, ...] = ()
    now: datetime | None = None
    seed: int = 0
    # Values go through JavaScript's own JSON, which rounds, and empties a Map, as they do in n8n.
    lossy_json: bool = False


class CallFailed(Exception):
    """Raised by a host to make the call throw inside the code, which may catch it."""


class Host(Protocol):
    """Answers the code's calls. Any exception but `CallFailed` ends the job and propagates."""

    async def call_tool(self, name: str, args: Json) -> Json: ...

    async def generate(self, prompt: str, options: JsonObject) -> Json: ...

    async def score(self, name: str, value: Json, comment: str | None) -> None: ...


class Patch(NamedTuple):
    """The function that is intercepted for a tool."""

    tool: str
    # As `module:name`.
    target: str
    # Where the repository defines it, as `file.py:name`.
    definitions: tuple[str, ...]


@dataclass(frozen=True)
class App:
    """The repository's own code. All that its import can depend on is here."""

    language: Language | Literal["command"]
    # A step's `call`, or its `run`.
    entry: str
    cwd: str = ""
    env: tuple[tuple[str, str], ...] = ()
    patches: tuple[Patch, ...] = ()
    # Where it listens, if the command starts a server.
    port: int | None = None
    # The names and ports of its own server and its services, which it reaches uncaught.
    hosts: tuple[str, ...] = ()
    ports: tuple[int, ...] = ()
    # Those that the settings name. It finds dummy keys for them.
    providers: tuple[str, ...] = ()


@dataclass(frozen=True)
class AppJob:
    """One replay of own code.

    A command's value is `{stdout, stderr, exit}`: the end of stderr, and a status or signal.
    """

    app: App
    arguments: Json
    timeout: float
    import_timeout: float
    now: datetime | None = None
    seed: int = 0
    # For a server: takes the last response, and gives the next request, or None to end it.
    client: Callable[[Json], Awaitable[JsonObject | None]] | None = None
    # The folders that its copy may lack. If it reaches into one, `FilesWanted` is raised.
    far: frozenset[str] = frozenset()


@dataclass(frozen=True)
class HttpRequest:
    method: str
    # As `https://api.example`; empty for a request to the gateway's own address.
    origin: str
    # With its query.
    path: str
    # With names in lower case.
    headers: dict[str, str]
    body: bytes

    @property
    def host(self) -> str:
        """With its port, unless that is the scheme's."""
        return self.origin.partition("://")[2]

    @property
    def url(self) -> str:
        """Without its query."""
        return self.origin + self.path.partition("?")[0]

    @cached_property
    def data(self) -> Json:
        """The body, if it is JSON."""
        with suppress(ValueError):
            return parse_json(self.body.decode(errors="replace"))
        return None


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: dict[str, str]
    body: bytes
    # The same for every replay, so an import that asked for it need not be done again.
    is_incidental: bool = False
    # Told how many seconds the app waited, if it hangs up or returns before it reads any of this.
    # An exception ends the job.
    if_unread: Callable[[float], None] = lambda _: None


class AppHost(Protocol):
    """Answers an app's requests. Any exception ends the job and propagates."""

    async def serve(self, request: HttpRequest) -> HttpResponse | None:
        """None drops the connection."""


@dataclass(frozen=True)
class JobResult:
    # "threw" also covers a syntax error, a result that is not JSON, and a memory or output limit.
    status: Literal["returned", "threw", "timed_out"]
    value: Json = None
    # One line, such as "TypeError: x is not a function (line 3)".
    error: str | None = None
    logs: str = ""
    absent_steps_read: tuple[str, ...] = ()
    # From the start of the code itself: without the queue, a worker's start or an import.
    seconds: float = field(default=0.0, compare=False)
    # Of own code.
    footprint: Footprint = field(default_factory=Footprint, compare=False)
    # Of inline code: the numbers of the statements that ran, which in Python are their lines.
    ran: tuple[int, ...] = field(default=(), compare=False)
