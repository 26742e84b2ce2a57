"""One span, however its file spells it."""

from dataclasses import dataclass

from evalbot.json_text import may_be_json, strict_json
from evalbot.values import Json, JsonObject


@dataclass(frozen=True, eq=False)
class Span:
    line: int
    trace: str
    id: str
    parent: str | None
    name: str
    # In nanoseconds.
    start: int
    end: int
    attributes: JsonObject
    error: str | None

    def first(self, *names: str) -> Json:
        """The first of these attributes that it has."""
        for name in names:
            if name in self.attributes:
                return self.attributes[name]
        return None


def parsed(value: Json) -> Json:
    """Attributes hold JSON as text. Other text stays as it is."""
    try:
        return strict_json(value) if isinstance(value, str) and may_be_json(value) else value
    except ValueError:
        return value
