"""Python's objects as JSON. A value crosses whole, or is refused."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

_AS_TEXT = (("uuid", "UUID"), ("decimal", "Decimal"), ("pathlib", "PurePath"))


def plain(value: Any, drain: bool = True) -> Any:
    """Raises if it is not JSON, and has no usual way to become it. `drain` reads generators."""
    return json.loads(json.dumps(_converted(value, drain, set()), allow_nan=False))


def _converted(value: Any, drain: bool, around: set[int]) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if id(value) in around:
        raise ValueError("it holds itself")
    around.add(id(value))
    converted: Any
    if isinstance(value, (list, tuple)) or (drain and isinstance(value, Iterator)):
        # A comprehension would take a second frame of the stack for each level.
        converted = []
        for item in value:
            converted.append(_converted(item, drain, around))
    elif isinstance(value, Mapping) and not hasattr(type(value), "model_dump"):
        converted = {}
        for key, item in value.items():
            if (text := _key_text(key)) in converted:
                raise ValueError(f"two of its keys become {text!r}")
            converted[text] = _converted(item, drain, around)
    else:
        converted = _converted(_simpler(value), drain, around)
    around.remove(id(value))
    return converted


def _key_text(key: Any) -> str:
    simple = key if type(key) is str else plain(key, drain=False)
    if isinstance(simple, (list, dict)):
        raise TypeError(f"it has a key of type {type(key).__name__}")
    return simple if isinstance(simple, str) else json.dumps(simple)


def _simpler(value: Any) -> Any:
    import dataclasses

    if isinstance(value, type):
        raise TypeError(f"it holds the class {value.__name__}")
    if hasattr(value, "model_dump"):
        return _dumped(value)
    if is_a(value, "pydantic", "BaseModel") or is_a(value, "pydantic.v1", "BaseModel"):
        return value.dict()
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return {name: getattr(value, name) for name in names if not name.startswith("_")}
    if is_a(value, "enum", "Enum"):
        return value.value
    if is_a(value, "datetime", "date") or is_a(value, "datetime", "time"):
        return value.isoformat()
    if is_a(value, "numpy", "ndarray") or is_a(value, "numpy", "generic"):
        return value.tolist()
    if any(is_a(value, *kind) for kind in _AS_TEXT):
        return str(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def _dumped(model: Any) -> Any:
    """For a field without a type, pydantic writes NaN as null."""
    dumped = model.model_dump(mode="json")
    pending = [(dumped, model.model_dump())] if "null" in json.dumps(dumped) else []
    while pending:
        written, original = pending.pop()
        if written is None and isinstance(original, float):
            json.dumps(original, allow_nan=False)
        elif isinstance(written, dict) and isinstance(original, dict):
            pending += [(written.get(key, ""), item) for key, item in original.items()]
        elif isinstance(written, list) and isinstance(original, (list, tuple)):
            pending += [(item, original[i]) for i, item in enumerate(written[: len(original)])]
    return dumped


def is_a(value: Any, module: str, name: str) -> bool:
    """No value is of a class whose module has not been imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
