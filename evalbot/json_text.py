"""The one reader of JSON text. It lets no NaN, Infinity or half of an emoji pass."""

import contextlib
import json
import math
import re
import sys
from collections.abc import Iterator

from evalbot.limits import DEEPEST, TOO_DEEP, is_too_deep
from evalbot.values import Json, JsonObject, spelt, to_json
from evalbot.wording import shorten

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_START = re.compile(r'\s*+(?:[-\d"\[{]|true|false|null)')
_BETWEEN_MEMBERS = re.compile(r"[\s,]*")


class BadJson(ValueError):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(f"line {line}: {cause}")
        self.cause = cause
        self.line = line


class TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__(TOO_DEEP)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a number that JSON has")
    return number


def _finite_or_text(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _finite_as_spelt(text: str) -> float:
    _finite(text)
    return spelt(text)


def _without_repeats(pairs: list[tuple[str, Json]]) -> JsonObject:
    # Interned, since each line of a dataset has the same keys.
    if len(mapping := {sys.intern(key): value for key, value in pairs}) < len(pairs):
        raise ValueError("a key is given twice")
    return mapping


_STRICT = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_float=_finite_as_spelt, parse_constant=_finite
)
_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_TOLERANT = json.JSONDecoder(parse_float=_finite_or_text, parse_constant=str)


def may_be_json(text: str) -> bool:
    """Most prose is ruled out by its start, which is far quicker than failing to parse it."""
    return bool(_START.match(text))


def parse_json(text: str, *, nan_as_text: bool = False, any_depth: bool = False) -> Json:
    """What a program sent, as JSON that can be written out again; or a ValueError."""
    try:
        value = _decode(_TOLERANT if nan_as_text else _DECODER, text)
    except RecursionError:
        raise TooDeep from None
    if not any_depth and text.count("[") + text.count("{") > DEEPEST and is_too_deep(value):
        raise TooDeep
    return value


def _decode(decoder: json.JSONDecoder, text: str) -> Json:
    value = decoder.decode(text)
    if not _SURROGATE.search(text):
        return value
    # Half an emoji, as JavaScript's `slice` leaves it, could be neither stored nor shown.
    return json.loads(to_json(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def read_json(text: str) -> tuple[Json, list[BadJson]]:
    """What people hand in, with the mistakes that did not stop the reading. Others are raised."""
    mistakes = []

    def note(last: str, message: str) -> None:
        mistakes.append(BadJson(message, text.count("\n", 0, max(0, text.rfind(last))) + 1))

    def mapping(pairs: list[tuple[str, Json]]) -> JsonObject:
        result = dict(pairs)
        if len(result) < len(pairs):
            in_order = zip(pairs, [*result, None], strict=False)
            twice = next(key for (key, _), first in in_order if key != first)
            note(f'"{twice}"', f"`{twice}` is given twice")
        return result

    def constant(word: str) -> None:
        note(word, f"JSON has no `{word}`; write null, or put it in quotes")

    def finite(word: str) -> float:
        if not math.isfinite(number := spelt(word)):
            note(word, f"the number `{shorten(word, 40)}` is too large; put it in quotes")
        return number

    decoder = json.JSONDecoder(
        object_pairs_hook=mapping, parse_constant=constant, parse_float=finite
    )
    try:
        value = _decode(decoder, text)
    except json.JSONDecodeError as error:
        raise BadJson(f"not valid JSON: {_cause(error)}", error.lineno) from None
    except (ValueError, RecursionError):
        raise BadJson("not valid JSON: nested too deeply, or a number is too long", 1) from None
    return value, mistakes


def strict_json(text: str) -> Json:
    """As `read_json`, but any mistake is raised."""
    with contextlib.suppress(ValueError, RecursionError):
        return _decode(_STRICT, text)
    # Only to name the mistake.
    value, mistakes = read_json(text)
    if mistakes:
        raise mistakes[0]
    return value


def member_lines(text: str) -> Iterator[int]:
    """The line on which each member of the first list starts. The text has to be valid."""
    line, start, end = 1, 0, text.index("[") + 1
    while (gap := _BETWEEN_MEMBERS.match(text, end)) and text[gap.end()] != "]":
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        yield line
        end = _DECODER.raw_decode(text, start)[1]


def _cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "it is empty"
    if not rest.strip() or error.msg.startswith("Unterminated"):
        return "it is cut off"
    if re.match(r",\s*[\]}]", before[-1:] + rest) or re.match(r",\s*[\]}]", rest):
        return "a comma before the closing bracket"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if rest.startswith("```"):
        return "remove the Markdown fence round it"
    if rest.startswith(("'", "\u201c", "\u2018")):
        return 'text needs straight double quotes: "'
    return f"{error.msg.removesuffix(' at')} at column {error.colno}"
