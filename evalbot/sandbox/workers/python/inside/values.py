"""An app's objects as JSON, and JSON as the objects that a function asks for."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

_AS_TEXT = (("uuid", "UUID"), ("decimal", "Decimal"), ("pathlib", "PurePath"))


def plain(value: Any) -> Any:
    """Raises if it is not JSON, and has no usual way to become it."""
    return json.loads(json.dumps(value, allow_nan=False, default=_simpler))


def shown(value: Any) -> Any:
    """For the record only, so that what is not JSON is described instead."""
    with suppress(Exception):
        return plain(value)
    if isinstance(value, dict):
        return {str(key): _flat(item) for key, item in value.items()}
    return _flat(value)


def _flat(value: Any) -> Any:
    with suppress(Exception):
        return plain(value)
    return f"<{type(value).__name__}>"


def _simpler(value: Any) -> Any:
    import dataclasses

    if isinstance(value, type):
        raise TypeError(f"it holds the class {value.__name__}")
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if _is_a(value, "pydantic", "BaseModel") or _is_a(value, "pydantic.v1", "BaseModel"):
        return value.dict()
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return {name: getattr(value, name) for name in names if not name.startswith("_")}
    if isinstance(value, Mapping):
        return dict(value)
    if _is_a(value, "enum", "Enum"):
        return value.value
    if _is_a(value, "datetime", "date") or _is_a(value, "datetime", "time"):
        return value.isoformat()
    if _is_a(value, "numpy", "ndarray") or _is_a(value, "numpy", "generic"):
        return value.tolist()
    if any(_is_a(value, *kind) for kind in _AS_TEXT):
        return str(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def _is_a(value: Any, module: str, name: str) -> bool:
    """No value is of a class whose module has not been imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def as_annotated(function: Any, values: dict[str, Any]) -> dict[str, Any]:
    """Mappings become the pydantic models and dataclasses that the annotations name."""
    import typing

    try:
        hints = typing.get_type_hints(function)
    except Exception:  # A name that is imported only for the type checker, say.
        return values
    return {name: _as_type(hints.get(name), value) for name, value in values.items()}


def _as_type(hint: Any, value: Any) -> Any:
    import dataclasses
    import typing

    inner = [part for part in typing.get_args(hint) if part is not type(None)]
    if len(inner) == 1 and len(typing.get_args(hint)) == 2:
        return _as_type(inner[0], value)
    if isinstance(value, list) and len(inner) == 1:
        return [_as_type(inner[0], item) for item in value]
    if isinstance(value, dict) and hasattr(hint, "model_validate"):
        return hint.model_validate(value)
    if isinstance(value, dict) and isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return hint(**as_annotated(hint, value))
    return value
