"""An app's objects for the record, and JSON as the objects that a function asks for."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ..json_values import plain


def shown(value: Any) -> Any:
    """For the record only, so that what is not JSON is described instead."""
    with suppress(Exception):
        return plain(value, drain=False)
    if isinstance(value, dict):
        return {str(key): _flat(item) for key, item in value.items()}
    return _flat(value)


def _flat(value: Any) -> Any:
    with suppress(Exception):
        return plain(value, drain=False)
    return f"<{type(value).__name__}>"


def as_annotated(function: Any, values: dict[str, Any]) -> dict[str, Any]:
    """Mappings become the pydantic models and dataclasses that the annotations name."""
    import typing

    try:
        hints = typing.get_type_hints(function)
    except Exception:  # A name that is imported only for the type checker, say.
        return values
    return {name: as_type(hints.get(name), value) for name, value in values.items()}


def as_type(hint: Any, value: Any) -> Any:
    import dataclasses
    import typing

    inner = [part for part in typing.get_args(hint) if part is not type(None)]
    if len(inner) == 1 and len(typing.get_args(hint)) == 2:
        return as_type(inner[0], value)
    if isinstance(value, list) and len(inner) == 1:
        return [as_type(inner[0], item) for item in value]
    if isinstance(value, dict) and hasattr(hint, "model_validate"):
        return hint.model_validate(value)
    if isinstance(value, dict) and isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return hint(**as_annotated(hint, value))
    return value
