"""Records as JSON, and back. A format that this release does not know is refused."""

from collections.abc import Iterator
from typing import TypeAlias

from pydantic import ValidationError

from evalbot.errors import UsageError
from evalbot.plan.paths import show
from evalbot.results import Report
from evalbot.results.dumping import json_pieces
from evalbot.results.recorded import RecordedRun
from evalbot.values import Json, is_number

Record: TypeAlias = RecordedRun | Report

# The key that holds each kind's version, and the newest that can be read.
_VERSIONS: dict[str, tuple[type[Record], int]] = {"format": (RecordedRun, 1), "schema": (Report, 1)}


class Unreadable(UsageError):
    """Says what is wrong; whoever catches it knows where."""


def encode(record: Record) -> Iterator[bytes]:
    """A line for each piece, so that the text can be read back in the same pieces."""
    return (f"{piece}\n".encode() for piece in json_pieces(record))


def is_record(value: Json) -> bool:
    return isinstance(value, dict) and any(is_number(value.get(key)) for key in _VERSIONS)


def decode(value: Json) -> Record:
    if not is_record(value):
        raise Unreadable("not one of evalbot's records")
    key = next(key for key in _VERSIONS if is_number(value.get(key)))
    model, newest = _VERSIONS[key]
    if value[key] > newest:
        raise Unreadable(
            f"written by a newer evalbot ({key} {value[key]}; this one reads {newest}); "
            "upgrade evalbot to read it"
        )
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise Unreadable(first_fault(error)) from None


def first_fault(error: ValidationError) -> str:
    fault = error.errors(include_input=False)[0]
    message = {
        "extra_forbidden": "is not a known key",
        "missing": "is missing",
        "model_type": "must be a mapping",
    }.get(fault["type"], fault["msg"].removeprefix("Value error, ").removeprefix("Input "))
    return f"`{show(fault['loc'])}` {message}" if fault["loc"] else message
