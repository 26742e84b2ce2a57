"""One replay's requests and replies, which another replay of the same eval may share."""

import hashlib
import re
import time
from collections import defaultdict, deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from evalbot.models.cache import CachedReply
from evalbot.results import Role

if TYPE_CHECKING:
    from evalbot.models.call import ModelCall

_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:?\d\d)?")
# A time may be cut to the minute, and a sandbox's clock may be a little off.
_LEEWAY_SECONDS = 65


class Exchange(Struct, eq=False):
    call: "ModelCall[Any]"
    step: str | None
    role: Role
    key: bytes
    # None while no model has answered. Replays that share a reply hold the same object.
    reply: CachedReply | None = None
    # Which of the call's fallbacks was answered; 0 is the call itself.
    form: int = 0


class Tape:
    """A request that `shared` has too gets the same reply, once for each time that it was made."""

    def __init__(self, shared: "Tape | None" = None) -> None:
        self.exchanges: list[Exchange] = []
        self.began: float = shared.began if shared else time.time()
        self._unused: defaultdict[bytes, deque[Exchange]] = defaultdict(deque)
        for exchange in shared.exchanges if shared else ():
            if exchange.reply:
                self._unused[exchange.key].append(exchange)

    def note(self, call: "ModelCall[Any]", address: str, step: str | None, role: Role) -> Exchange:
        """Adds a request, with its reply if that is shared."""
        request = address + without_the_present(call.data.decode("latin-1"), self.began)
        exchange = Exchange(call, step, role, hashlib.sha256(request.encode()).digest())
        if earlier := self._unused.get(exchange.key):
            first = earlier.popleft()
            exchange.reply, exchange.form = first.reply, first.form
        self.exchanges.append(exchange)
        return exchange

    def is_within(self, other: "Tape", *roles: Role) -> bool:
        """Whether `other` made each of these roles' requests too, and shares its reply."""
        theirs = {id(exchange.reply) for exchange in other.exchanges if exchange.reply}
        return all(id(ours.reply) in theirs for ours in self.exchanges if ours.role in roles)


def without_the_present(text: str, since: float) -> str:
    """Puts `<now>` for each time from `since` until now, which an app may tell its model.

    Any other time stays, and so does a time zone: a change may be about those.
    """

    def blur(found: re.Match[str]) -> str:
        with suppress(ValueError):
            moment = datetime.fromisoformat(found[0])
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            if since - _LEEWAY_SECONDS <= seconds <= time.time() + _LEEWAY_SECONDS:
                return f"<now>{found[2] or ''}"
        return found[0]

    return _MOMENT.sub(blur, text)
