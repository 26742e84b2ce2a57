"""Reading what a model wrote: its answer without its reasoning, and the JSON in it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from evalbot.json_text import may_be_json, parse_json
from evalbot.values import Json

_LANGUAGE = re.compile(r"\A(?:json[5c]?\b|[a-z]+(?=\r?\n.))", re.I)
# Near-JSON such as {a: [1]} opens a span too, so that a piece of it is not taken for the answer.
_OPENING = re.compile(r"""\{\s*+(?:["'}]|\w++\s*+:)|\[\s*+(?:[-\d"'\[\]{]|true|false|null)""")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.S)
_END_OF_THOUGHT = re.compile(r"^</think>|</think>$", re.M)


def json_in(text: str) -> Json:
    """The whole text as JSON, else the one value in a code fence or in prose, else None."""
    if whole := _parsed([text]):
        return whole[0]
    before, *pieces = text.split("```")
    # A fence inside an object that is broken is a piece of that, and no answer.
    is_inside = '{"' in "".join(before.split()) and before.count("{") > before.count("}")
    found = [] if is_inside else _parsed(_LANGUAGE.sub("", block) for block in pieces[::2])
    if not found:
        found = _parsed(_bracketed(text))
        # Beside an object, "[1]" is more likely a footnote than a second answer.
        found = [value for value in found if isinstance(value, dict)] or found
    return found[0] if len(found) == 1 else None


def _parsed(texts: Iterable[str]) -> list[Json]:
    values = []
    for text in filter(may_be_json, texts):
        with suppress(ValueError):
            values.append(parse_json(text))
    return values


def _bracketed(text: str) -> Iterator[str]:
    """The outermost spans in brackets, in one pass."""
    position = 0
    while opening := _OPENING.search(text, position):
        depth = 0
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth == 0:
                position = token.end()
                yield text[opening.start() : position]
                break
        else:
            return


def without_thinking(text: str) -> str:
    if "think>" not in text:
        return text
    kept = []
    *pieces, last = text.split("</think>")
    for piece in pieces:
        before, opened, _ = piece.partition("<think>")
        kept.append(before if opened else piece + "</think>")
    answer = "".join(kept) + last
    # Some chat templates write the opening tag themselves, so the reply has only the closing one.
    answer = _END_OF_THOUGHT.split(answer, maxsplit=1)[-1]
    if answer.lstrip().startswith("<think>"):  # Cut off in mid-thought.
        return ""
    return text if answer == text else answer.strip()
