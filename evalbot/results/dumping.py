"""A result as JSON text, in pieces, since a report's plain data takes many times its room."""

import json
from collections.abc import Iterator

from evalbot.results import Report, Result

_EVALS_AT_ONCE = 500


def json_pieces(result: Result) -> Iterator[str]:
    """Joined, they are `json.dumps(result.model_dump())`. None ends inside a string."""
    if not isinstance(result, Report):
        yield _dumps(result.model_dump())
        return
    opening = "{"
    for key, value in result.model_copy(update={"evals": []}).model_dump().items():
        yield f"{opening}{_dumps(key)}: "
        yield from _evals(result) if key == "evals" else [_dumps(value)]
        opening = ", "
    yield "}"


def _evals(report: Report) -> Iterator[str]:
    yield "["
    for start in range(0, len(report.evals), _EVALS_AT_ONCE):
        some = report.model_copy(update={"evals": report.evals[start : start + _EVALS_AT_ONCE]})
        yield (", " if start else "") + _dumps(some.model_dump(include={"evals"})["evals"])[1:-1]
    yield "]"


def _dumps(value: object) -> str:
    return json.dumps(value, check_circular=False)
