"""Keeps pydantic from building schemas that a command has no use for, since that is slow."""

import functools
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

from pydantic import GetJsonSchemaHandler, SerializationInfo, TypeAdapter
from pydantic_core import CoreSchema, core_schema

T = TypeVar("T")


def no_items() -> list[Any]:
    """A `default_factory`. pydantic reads a factory's signature, and that of `list` is slow."""
    return []


@functools.cache
def adapter_of(kind: type) -> TypeAdapter[Any]:
    """Validates and dumps a dataclass."""
    return TypeAdapter(kind)


class _Deferral:
    def __class_getitem__(cls, kind: Any) -> Any:
        return Annotated[kind, cls(kind)]

    def __init__(self, kind: Any) -> None:
        self._kind = kind

    @functools.cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self._kind)

    def __get_pydantic_core_schema__(self, *_: Any) -> CoreSchema:
        dump = core_schema.plain_serializer_function_ser_schema(self._dump, info_arg=True)
        return core_schema.no_info_plain_validator_function(self._validate, serialization=dump)

    def __get_pydantic_json_schema__(self, _: Any, handler: GetJsonSchemaHandler) -> Any:
        return handler(self._adapter.core_schema)

    def _validate(self, value: Any) -> Any:
        return self._adapter.validate_python(value)

    def _dump(self, value: Any, asked: SerializationInfo) -> Any:
        if not value:
            return value
        return self._adapter.dump_python(
            value,
            by_alias=asked.by_alias,
            exclude_unset=asked.exclude_unset,
            exclude_defaults=asked.exclude_defaults,
            exclude_none=asked.exclude_none,
        )


# `Deferred[T]` is a field's type `T`, whose schema is built only once the field has a value.
if TYPE_CHECKING:
    Deferred: TypeAlias = Annotated[T, None]
else:
    Deferred = _Deferral
