"""The kinds of step that a workflow file can hold. Each is imported once a file has one."""

import functools
import operator
from importlib import import_module
from typing import Annotated, Any

from pydantic import Discriminator, Field, GetJsonSchemaHandler, Tag, TypeAdapter
from pydantic_core import CoreSchema, core_schema

from evalbot.spec.step import Step
from evalbot.values import Json, JsonObject, dig

# Code is one of two classes, told apart by `call`.
_CODE = ("inline.InlineStep", "app.CallStep")
KINDS: dict[str, tuple[str, ...]] = {
    "llm": ("llm.LlmStep",),
    "agent": ("agent.AgentStep",),
    "python": _CODE,
    "javascript": _CODE,
    "http": ("http.HttpStep",),
    "command": ("app.CommandStep",),
    "tool": ("tool.ToolStep",),
}


def class_named(name: str) -> type[Step]:
    module, _, own_name = name.partition(".")
    found: type[Step] = getattr(import_module(f"{__name__}.{module}"), own_name)
    return found


def _type_of(names: tuple[str, ...]) -> Any:
    if names != _CODE:
        return class_named(*names)
    inline, own = map(class_named, names)
    return Annotated[
        Annotated[inline, Tag("inline code")] | Annotated[own, Tag("own code")],
        Discriminator(lambda written: "inline code" if written.get("call") is None else "own code"),
    ]


@functools.cache
def _adapter(*kinds: str) -> TypeAdapter[Step]:
    types = map(_type_of, dict.fromkeys(KINDS[kind] for kind in kinds))
    union: Any = Annotated[functools.reduce(operator.or_, types), Field(discriminator="kind")]
    return TypeAdapter(union)


def _read(written: Json) -> Step:
    """A mistyped kind is held against them all, so that the error lists them."""
    kind = dig(written, "kind")
    adapter = _adapter(kind) if isinstance(kind, str) and kind in KINDS else _adapter(*KINDS)
    return adapter.validate_python(written)


class _ByKind:
    def __get_pydantic_core_schema__(self, *_: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(_read)

    def __get_pydantic_json_schema__(self, _: Any, handler: GetJsonSchemaHandler) -> JsonObject:
        return handler(_adapter(*KINDS).core_schema)


AnyKind = Annotated[Step, _ByKind()]
