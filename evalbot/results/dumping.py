"""A result as JSON text, in pieces, since a report's text takes many times its room."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
from pydantic_core import PydanticSerializationError

from evalbot.results import Report, Result

_EVALS_AT_ONCE = 250
_EVALS = '"evals": ['


def json_pieces(result: Result) -> Iterator[str]:
    """Joined, they are `result.model_dump()` in ASCII on one line. None ends inside a string."""
    if not isinstance(result, Report):
        yield json_text(result)
        return
    # No field before a report's own `evals` has a key of that name.
    before, _, after = json_text(result.model_copy(update={"evals": []})).partition(_EVALS)
    yield before + _EVALS
    for start in range(0, len(result.evals), _EVALS_AT_ONCE):
        some = result.model_copy(update={"evals": result.evals[start : start + _EVALS_AT_ONCE]})
        yield (", " if start else "") + json_text(some, include={"evals"})[len(_EVALS) + 1 : -2]
    yield after


def json_text(result: Result, **options: Any) -> str:
    try:
        compact = result.model_dump_json(**options, ensure_ascii=True)
    except PydanticSerializationError:
        # Half a surrogate pair, as in a file name that is not UTF-8, which only `json` can write.
        return json.dumps(result.model_dump(**options))
    return msgspec.json.format(compact, indent=0)
