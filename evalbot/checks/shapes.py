"""The shapes of JSON values, and text as checks compare it."""

import json
import unicodedata

from evalbot.values import Json, is_number, leaves

_WORDS = {
    "null": "null",
    "boolean": "true or false",
    "number": "a number",
    "string": "text",
    "array": "a list",
    "object": "a mapping",
}
# What a keyboard has in place of the marks that models, word processors and web pages write.
_AS_TYPED = str.maketrans(
    "\u2018\u2019\u02bc\u201c\u201d\xa0\u2007\u2009\u202f\u2010\u2011", "'''\"\"    --"
)


def shape_of(value: Json) -> str:
    """Its type, as JSON Schema names it."""
    if isinstance(value, str):
        return "string"
    if is_number(value):
        return "number"
    types = {"boolean": bool, "array": list, "object": dict}
    return next((name for name, cls in types.items() if isinstance(value, cls)), "null")


def mismatch(value: Json, wanted: set[str]) -> str:
    """Says that the value has none of these shapes."""
    others = " or ".join(words for shape, words in _WORDS.items() if shape in wanted)
    return f"it is {_WORDS[shape_of(value)]}, not {others}"


def as_plain_text(value: Json) -> str:
    """A text as it is, and any other value as JSON without spaces."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def composed(value: Json) -> Json:
    """The value with its text in NFC, so that `ü` is the same letter however it was typed."""
    if isinstance(value, dict):
        return {composed(key): composed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [composed(item) for item in value]
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def has_text(text: str, part: str) -> bool:
    """Whether `part` is in `text`, ignoring case, and typography unless that is all of it."""
    if text.isascii() and part.isascii():
        return part.lower() in text.lower()
    if any(char.isalnum() for char in part):
        text, part = as_typed(text), as_typed(part)
    return _folded(part) in _folded(text)


def as_typed(text: str) -> str:
    """With straight quotes, and ordinary spaces and hyphens."""
    return text.translate(_AS_TYPED)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def texts_in(value: Json) -> list[str]:
    """Each text inside it, and those under each key joined, as the pieces of a stream would be."""
    by_key: dict[tuple[str, ...], list[str]] = {}
    for path, item in leaves(value):
        if isinstance(item, str):
            by_key.setdefault(tuple(key for key in path if isinstance(key, str)), []).append(item)
    texts = [text for pieces in by_key.values() for text in pieces]
    return texts + [composed("".join(pieces)) for pieces in by_key.values() if pieces[1:]]
