"""Blanks what differs between any two replays of the same code: the time, and made-up ids."""

import re
from collections.abc import Container

from evalbot.json_text import parse_json
from evalbot.models.tape import without_the_present
from evalbot.values import Json, to_json

# Versions 4 and 7, with or without dashes. The others are derived from something.
RANDOM_ID = re.compile(
    r"(?<![0-9a-f])[0-9a-f]{8}(-?)[0-9a-f]{4}\1[47][0-9a-f]{3}\1[89ab][0-9a-f]{3}\1[0-9a-f]{12}"
    r"(?![0-9a-f])"
)


def steady(value: Json, since: float, written: Container[str] = ()) -> Json:
    """`written` holds the ids that stand in a file, and so were not made up."""
    text = without_the_present(to_json(value), since)
    return parse_json(RANDOM_ID.sub(lambda id_: id_[0] if id_[0] in written else "<id>", text))
