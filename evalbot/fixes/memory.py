"""What a search paid for, kept beside the reply cache so that a re-run need not pay again."""

import json
from contextlib import suppress

from evalbot.json_text import parse_json
from evalbot.storage import Storage
from evalbot.values import Json, JsonObject, digest


class SearchCache:
    def __init__(self, storage: Storage | None) -> None:
        self._storage = storage

    def recall(self, question: Json) -> JsonObject:
        """Empty if nothing is known, or the file is damaged."""
        data = self._storage.read(_name(question)) if self._storage else None
        try:
            answer = parse_json(data.decode()) if data else {}
        except ValueError:
            return {}
        return answer if isinstance(answer, dict) else {}

    def keep(self, question: Json, answer: JsonObject) -> None:
        # The reply cache has already warned of a folder that cannot be written.
        with suppress(OSError):
            if self._storage:
                self._storage.write(_name(question), json.dumps(answer).encode())


def _name(question: Json) -> str:
    return f"cache/fix-{digest(question)}.json"
