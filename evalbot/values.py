"""JSON values: comparing, hashing and showing them."""

import hashlib
import json
from typing import Any, TypeAlias

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]


def same(left: Json, right: Json) -> bool:
    """Equality as JSON has it: 1 equals 1.0, and 0 is not false."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(v, right[k]) for k, v in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def includes(value: Json, part: Json) -> bool:
    """Whether `value` has at least the keys and values of `part`, in nested mappings too."""
    if isinstance(value, dict) and isinstance(part, dict):
        return all(key in value and includes(value[key], item) for key, item in part.items())
    return same(value, part)


def place_of(part: Json, value: Json) -> tuple[str | int, ...] | None:
    """The keys that lead to that very mapping or list."""
    if value is part:
        return ()
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if (below := place_of(part, item)) is not None:
                return (key, *below)
    return None


def is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def digest(value: Json) -> str:
    """Key order counts, because it shows in a rendered prompt."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def to_json(value: Json, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def to_text(value: Json) -> str:
    return value if isinstance(value, str) else to_json(value)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
