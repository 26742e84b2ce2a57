"""Counting tokens: as a reply reports them, else by a guess."""

from typing import NamedTuple

from evalbot.values import Json, JsonObject, is_number, to_json

BYTES_PER_TOKEN = 4
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class Tokens(NamedTuple):
    input: int
    output: int
    # Parts of `input` that the provider's prompt cache prices differently; none overlap.
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output


def encode(value: Json) -> bytes:
    return to_json(value).encode(errors="replace")


def guess_tokens(data: bytes) -> int:
    return len(data) // BYTES_PER_TOKEN + 1


def count(value: Json, *path: str) -> int:
    """The number at `path`. Compatible servers leave out, or send as null, any part of it."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return max(0, int(value)) if is_number(value) else 0


def output_cap(params: JsonObject) -> int | None:
    """The most tokens that a request with these parameters can be billed for writing."""
    if not params:
        return None
    return max(count(params, name) for name in _CAPS) * (count(params, "n") or 1) or None
