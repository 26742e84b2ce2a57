"""A user's JSON file as values, with mistakes named by line."""

import json
import math
import re

from evalbot.errors import InvalidFiles, Problem
from evalbot.values import Json, JsonObject
from evalbot.wording import shorten


def read_json(path: str, text: str) -> tuple[Json, list[Problem]]:
    """The content, and the problems that did not stop the reading. Others are raised."""
    problems = []

    def note(last: str, message: str) -> None:
        problems.append(Problem(path, text.count("\n", 0, max(0, text.rfind(last))) + 1, message))

    def mapping(pairs: list[tuple[str, Json]]) -> JsonObject:
        result = dict(pairs)
        if len(result) < len(pairs):
            keys = [key for key, _ in pairs]
            twice = next(
                key for key, first in zip(keys, [*result, None], strict=False) if key != first
            )
            note(f'"{twice}"', f"`{twice}` is given twice")
        return result

    def constant(word: str) -> None:
        note(word, f"JSON has no `{word}`; write null, or put it in quotes")

    def finite(word: str) -> float:
        if not math.isfinite(number := float(word)):
            note(word, f"the number `{shorten(word, 40)}` is too large; put it in quotes")
        return number

    try:
        data = json.loads(
            text, object_pairs_hook=mapping, parse_constant=constant, parse_float=finite
        )
        return data, problems
    except json.JSONDecodeError as error:
        raise InvalidFiles([Problem(path, error.lineno, _explain(error))]) from None
    except (ValueError, RecursionError):
        message = "not valid JSON: nested too deeply, or a number is too long"
        raise InvalidFiles([Problem(path, 1, message)]) from None


def _explain(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    if not error.doc.strip():
        cause = "it is empty"
    elif re.match(r",\s*[\]}]", before[-1:] + rest) or re.match(r",\s*[\]}]", rest):
        cause = "a comma before the closing bracket"
    elif rest.startswith(("//", "/*", "#")):
        cause = "JSON has no comments"
    elif rest.startswith("```"):
        cause = "remove the Markdown fence round it"
    return f"not valid JSON: {cause}"
