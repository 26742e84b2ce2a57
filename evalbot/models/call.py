"""A request to a model as it goes over the wire, and the replay that makes it."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar

from msgspec import Struct, field

from evalbot.errors import CannotEvaluate
from evalbot.models.budget import Account
from evalbot.models.conversation import Asked, Reply
from evalbot.models.ledger import Purpose
from evalbot.models.meter import Delays, Meter, usage_of
from evalbot.models.tape import Tape
from evalbot.models.tokens import Tokens, encode, guess_tokens
from evalbot.results import Usage
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, to_text

if TYPE_CHECKING:
    from evalbot.models.wire.format import Format

T = TypeVar("T")
CacheMode = Literal["use", "fresh", "only"]


class NoAnswer(Exception):
    """The server reported success, but sent no answer."""


class Unfinished(NoAnswer):
    """The reply is empty, or the model did not finish it. Another try may bring a whole one."""


class Rejected(CannotEvaluate):
    """The server found fault with this one request."""

    def __init__(self, message: str, status: int | None = None, body: Json = None) -> None:
        super().__init__(message)
        self.status = status
        self.body = body


class ModelCall(Struct, Generic[T], dict=True):
    """A request to a model.

    The body is opaque to the relay: whoever makes a call says how to read its reply.
    """

    model: Model
    wire: "Format"
    # What follows the endpoint's address.
    path: str
    body: JsonObject
    # The tokens that a reply reports; zeros if it reports none.
    count: Callable[[Json], Tokens]
    # A reply's meaning, and whether it may be cached. Raises Unreadable.
    read: Callable[[Json], tuple[T, bool]]
    # The user's own limit on output tokens.
    output_cap: int | None = None
    # With names in lower case.
    headers: Mapping[str, str] = field(default_factory=dict)
    query: str = ""
    # Embeddings are paid for, but are no turn of a conversation.
    is_turn: bool = True
    # How often the replay has made this very request. Asking again is asking for another reply.
    repeat: int = 0
    # The same request, less something that evalbot added and a server may refuse.
    fallbacks: Sequence["Fallback[T]"] = ()
    # A form's type and bytes, which are sent in place of `body`.
    upload: tuple[str, bytes] | None = None

    @cached_property
    def data(self) -> bytes:
        return self.upload[1] if self.upload else encode(self.body)

    @cached_property
    def asked(self) -> Asked:
        return self.wire.read_request(self.model.model, self.body if self.is_turn else {})

    def reply_in(self, body: Json) -> Reply:
        """Reads a turn's reply that the relay has accepted."""
        from evalbot.models.wire import whole
        from evalbot.models.wire.tools import Toolbox

        return self.wire.read(whole(self.wire, body), Toolbox(()))

    @cached_property
    def guessed_input(self) -> int:
        return guess_tokens(self.body, None if self.upload else self.data)

    def used(self, reply: Json) -> Tokens:
        """What the server does not report is guessed, so that the budget still holds."""
        reported = self.count(reply)
        if reported.total:
            return reported if reported.input else reported._replace(input=self.guessed_input)
        written = guess_tokens(reply)
        return Tokens(self.guessed_input, min(written, self.output_cap or written))


class Fallback(Struct, Generic[T], frozen=True):
    # Matches the server's complaint about what `call` does without.
    complaint: re.Pattern[str]
    call: ModelCall[T]

    def answers(self, rejection: Rejected) -> bool:
        is_about_the_request = rejection.status in (400, 422)
        return is_about_the_request and bool(self.complaint.search(to_text(rejection.body)))


class ModelAnswer(NamedTuple):
    meaning: object
    body: Json
    used: Tokens
    cost: float | None
    seconds: float

    @property
    def usage(self) -> Usage:
        return usage_of(self.used, self.cost, round(self.seconds, 4))


class CallObserver:
    """Hears of a caller's calls, cached ones too. This one lets them pass."""

    # The step that is running, where the witness knows it.
    step: str | None = None

    def asked(self, call: ModelCall[Any]) -> None:
        pass

    def answered(self, call: ModelCall[Any], answer: ModelAnswer) -> None:
        pass


class Caller(Struct):
    """One replay: who pays for its calls, and what they came to."""

    account: Account
    sample: int = 0
    cache: CacheMode = "use"
    tape: Tape | None = None
    meter: Meter = field(default_factory=Meter)
    delays: Delays = field(default_factory=Delays)
    cached_seconds: float = 0.0
    disturbed: bool = False
    # What its requests are made from. A reply may repeat a secret that only this names as one.
    given: object = None
    purpose: Purpose = field(default_factory=Purpose)
    witness: CallObserver = field(default_factory=CallObserver)
