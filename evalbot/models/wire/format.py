"""What a wire format's module has."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from evalbot.models.conversation import Asked, Reply, Request, ToolRequest
from evalbot.models.tokens import Tokens
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject


class Outgoing(NamedTuple):
    """A request that is about to be sent, and the key for it, which may be empty."""

    url: str
    data: bytes
    key: str
    key_variable: str | None
    environ: Mapping[str, str]


class Format(Protocol):
    # How the path of an app's request ends. A group `model` takes the model's name from there.
    PATHS: re.Pattern[str]
    # The app's headers that are passed on. Others describe its SDK, or choose whose account pays.
    HEADERS: list[str]
    # Where `params` say what form the output is to have.
    FORMAT_KEYS: list[str]
    STREAM_TYPE: str

    def path(self, model: str) -> str:
        """The path of evalbot's own requests."""

    def authorise(self, request: Outgoing) -> dict[str, str]:
        """The headers that the server needs, with names in lower case."""

    def cap_name(self, model: Model) -> str:
        """What `max_tokens` is called there."""

    def output_format(self, schema: JsonObject) -> JsonObject | None:
        """None if its structured output cannot express the schema."""

    def write(self, request: Request, params: JsonObject, tools: Toolbox) -> JsonObject:
        """For a request with no schema, or one that it can express."""

    def read_request(self, model: str, body: JsonObject) -> Asked:
        """Takes a body of any shape."""

    def read(self, body: Json, tools: Toolbox) -> Reply:
        """May trip over a body of the wrong shape."""

    def calls_in(self, body: JsonObject) -> Iterable[ToolRequest]:
        """A reply's tool calls just as an app will see them, whether or not they are valid."""

    def assemble(self, events: Iterable[JsonObject]) -> JsonObject:
        """A stream as the reply that it would have been without streaming. Raises Unfinished."""

    def tokens(self, body: Json) -> Tokens:
        """Takes a body of any shape."""


def bearer(request: Outgoing) -> dict[str, str]:
    return {"authorization": f"Bearer {request.key}"} if request.key else {}
