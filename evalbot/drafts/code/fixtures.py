"""Reading and changing an eval's fixtures. Nothing is changed in place."""

from collections.abc import Iterator

from evalbot.values import Json, JsonObject, KeyPath, dig, same, walk

# `trigger`, `inputs`, `steps` and `stubs`, as in an eval. Each tool has a list of stubs.
Data = JsonObject

ABSENT = object()


def contents(data: Data) -> Iterator[tuple[KeyPath, Json]]:
    """The values that the step sees, without the keys of an eval around them."""
    for path, value in walk(data):
        match path:
            case ("trigger", *_) | ("inputs", _, *_) | ("steps", _, "output", *_):
                yield path, value
            case ("stubs", _, _, "returns", *_):
                yield path, value


def get(value: Json, path: KeyPath) -> Json:
    return dig(value, *path, default=ABSENT)


def put(value: Json, path: KeyPath, new: Json) -> Json:
    """With `ABSENT`, removes what is there."""
    key, changed = path[0], value.copy()
    if path[1:]:
        changed[key] = put(value[key], path[1:], new)
    elif new is ABSENT:
        del changed[key]
    else:
        changed[key] = new
    return changed


def field_of(path: KeyPath) -> KeyPath:
    """The same for each entry of a list."""
    return tuple(0 if isinstance(key, int) else key for key in path)


def name_of(path: KeyPath) -> str:
    return next(key for key in reversed(path) if isinstance(key, str))


def differences(data: Json, other: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
    """Each place at which `data` could take `other`'s value, outer ones first."""
    if same(data, other):
        return
    if path:
        yield path, other
    if isinstance(data, dict) and isinstance(other, dict):
        for key in data | other:
            yield from differences(data.get(key, ABSENT), other.get(key, ABSENT), (*path, key))
