"""JSON values: walking, comparing, hashing and showing them."""

import functools
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]
# The keys and indexes that lead into a value.
KeyPath: TypeAlias = tuple[str | int, ...]


class SpeltNumber(float):
    """A number that its file spells otherwise than Python would, such as `1.10`."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


def spelt(text: str) -> float:
    """The number that JSON spells so. It keeps that spelling where it becomes text."""
    if repr(plain := float(text)) == text:
        return plain
    number = SpeltNumber(text)
    number.spelling = text
    return number


def children(value: Json) -> Iterable[tuple[str | int, Json]]:
    """Of a mapping or a list, with their keys or indexes. Other values have none."""
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()


def walk(value: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
    """Outer values come before those that they hold."""
    yield path, value
    for key, item in children(value):
        yield from walk(item, (*path, key))


def leaves(value: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
    """Every scalar, and every empty mapping or list."""
    for place, item in walk(value, path):
        if not (isinstance(item, dict | list) and item):
            yield place, item


def texts_of(value: Json) -> list[str]:
    """Every text in it, but for the keys, in no order."""
    texts, pending = [], [value]
    for item in pending:
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, dict):
            pending += item.values()
        elif isinstance(item, list):
            pending += item
    return texts


def in_texts(value: Json, change: Callable[[str], Json]) -> Json:
    """The same value, with each text in it changed. Keys stay."""
    if isinstance(value, dict):
        return {key: in_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [in_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def place_of(part: Json, value: Json) -> KeyPath | None:
    """The keys that lead to that very mapping or list."""
    return next((path for path, item in walk(value) if item is part), None)


def dig(value: Json, *path: str | int, default: Json = None) -> Json:
    """What lies at that path, in a value of any shape."""
    for key in path:
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key in range(len(value)):
            value = value[int(key)]
        else:
            return default
    return value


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


def is_number(value: Json) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def digest(value: Json) -> str:
    """Key order counts, because it shows in a rendered prompt."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def to_json(value: Json, indent: int | None = None) -> str:
    return _encoder(indent).encode(value)


@functools.lru_cache(maxsize=8)
def _encoder(indent: int | None) -> json.JSONEncoder:
    return json.JSONEncoder(ensure_ascii=False, indent=indent)


def as_spelt(value: Json, indent: int | None = None) -> str:
    """As `to_json`, with each number spelt as in its file."""
    text = to_json(value, indent)
    numbers = [item for _, item in walk(value) if is_number(item)]
    if not any(isinstance(number, SpeltNumber) for number in numbers):
        return text
    spellings = iter(numbers)

    def respelt(token: re.Match[str]) -> str:
        number = None if token[0].startswith('"') else next(spellings, None)
        return number.spelling if isinstance(number, SpeltNumber) else token[0]

    return re.sub(r'"(?:[^"\\]|\\.)*+"|-?(?:[0-9][0-9.e+-]*|Infinity)|NaN', respelt, text)


def with_spellings(value: Json) -> Json:
    """For a digest that tells `1.10` from `1.1`. Other values stay as they are."""
    spellings = [[at, item.spelling] for at, item in walk(value) if isinstance(item, SpeltNumber)]
    return [value, spellings] if spellings else value


def to_text(value: Json) -> str:
    if isinstance(value, SpeltNumber):
        return value.spelling
    return value if isinstance(value, str) else to_json(value)
