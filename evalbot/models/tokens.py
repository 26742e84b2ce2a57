"""Counting tokens: as a reply reports them, else by a guess."""

import re
from typing import NamedTuple

from evalbot.values import Json, JsonObject, is_number, to_json, walk

BYTES_PER_TOKEN = 4
# About what a large image costs. Its bytes say little, since providers scale it down first.
TOKENS_PER_FILE = 1600
# Where the wire formats hold an image, a sound or a document.
_FILE_KEYS = ("url", "image_url", "file_data", "data", "result", "bytes", "b64_json")
_SHORTEST_FILE = 1000
_ENCODED = re.compile(
    rf"(data:[^,]{{0,200}};base64,)?[A-Za-z0-9+/_\r\n-]{{{_SHORTEST_FILE},}}+={{0,2}}\s*"
)
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens")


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


def guess_tokens(body: Json, encoded: bytes | None = None) -> int:
    """Text counts by its length, and each encoded file as one image."""
    size, files = len(encoded or encode(body)), 0
    for path, item in walk(body) if size > _SHORTEST_FILE else ():
        if path and path[-1] in _FILE_KEYS and isinstance(item, str) and _ENCODED.fullmatch(item):
            size -= len(encode(item))
            files += 1
    return size // BYTES_PER_TOKEN + 1 + files * TOKENS_PER_FILE


def count(value: Json, *path: str) -> int:
    """The number at `path`. Compatible servers leave out, or send as null, any part of it."""
    for key in path:
        if not isinstance(value, dict) or (value := value.get(key)) is None:
            return 0
    return max(0, int(value)) if is_number(value) else 0


def output_cap(params: JsonObject) -> int | None:
    """The most tokens that a request with these parameters can be billed for writing."""
    if not params:
        return None
    replies = count(params, "n") or count(params, "candidateCount") or 1
    return max(count(params, name) for name in _CAPS) * replies or None
