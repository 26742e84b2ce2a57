"""Replies on disk, one file each."""

from collections.abc import Callable
from typing import NamedTuple

from evalbot.json_text import parse_json
from evalbot.models.tokens import encode
from evalbot.storage import Storage
from evalbot.values import Json, is_number

VERSION = 1


class CachedReply(NamedTuple):
    # As the server sent it.
    reply: Json
    seconds: float
    # Kept so that a run that is answered from the cache never loads the price list.
    cost_usd: float | None


class ReplyCache:
    def __init__(self, storage: Storage, notify: Callable[[str], None]) -> None:
        self._storage = storage
        self._notify = notify
        self._writable = True

    def get(self, key: str) -> CachedReply | None:
        if (data := self._storage.read(_name(key))) is None:
            return None
        try:
            stored = parse_json(data.decode())
            entry = CachedReply(*(stored[field] for field in CachedReply._fields))
            intact = is_number(entry.seconds) and (
                entry.cost_usd is None or is_number(entry.cost_usd)
            )
            return entry if intact and stored["version"] == VERSION else None
        except (ValueError, LookupError, TypeError):
            return None

    def put(self, key: str, entry: CachedReply) -> None:
        if not self._writable:
            return
        try:
            self._storage.write(_name(key), encode({"version": VERSION, **entry._asdict()}))
        except OSError as error:
            self._writable = False
            self._notify(f"model replies are not being cached: {error}")


def _name(key: str) -> str:
    return f"cache/{key}.json"
