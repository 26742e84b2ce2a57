"""One entry of an eval's `expect`."""

import functools
import json
import re
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from evalbot.spec.base import JsonSchema, Name, Spec, suggestion
from evalbot.spec.expressions import compiled
from evalbot.spec.formats import FORMATS
from evalbot.values import Json, JsonObject, leaves, to_json

VALUE_KINDS = (
    *("equals", "contains", "contains_any", "contains_all", "matches", "one_of", "present"),
    *("min", "max", "schema", "judge"),
)
REPLAY_KINDS = (
    *("status", "called", "not_called", "tool_sequence", "step_sequence", "used_step", "exit_ok"),
    *("max_turns", "max_tokens", "max_cost_usd", "max_seconds"),
)
CODE_KINDS = ("python", "javascript")
KINDS = VALUE_KINDS + REPLAY_KINDS + CODE_KINDS

# Keys that refine a check, and the kinds that they go with.
_OPTIONS = {
    "path": VALUE_KINDS + CODE_KINDS,
    "with": ("called", "not_called"),
    "times": ("called",),
    "threshold": ("judge",),
    "error": ("status", "called"),
}
_WRITTEN_AS = {"arguments": "with", "json_schema": "schema", "negated": "not"}
_TEMPLATE = re.compile(r"\{\{-?\s*((?:trigger|inputs|steps|artifacts|expected)\b[\w.]*)[^{}]*\}\}")
# What lets a pattern that needs no character fail all the same: anchors, lookarounds and verbs.
_ASSERTION = re.compile(r"[$^]|\\[AbBGmMzZ]|\(\?<?[=!]|\(\?\(|\(\*")
_ANNOTATIONS = {"$comment", "$defs", "$id", "$schema", "definitions", "description", "title"}


@functools.cache
def _valid_path(path: str) -> str:
    try:
        nodes = path_nodes(jmespath.compile(path).parsed)
    except RecursionError:
        raise ValueError("the path is too long, or nested too deeply") from None
    except JMESPathError:
        quoted = ".".join(_quoted_if_needed(part) for part in path.removeprefix("$.").split("."))
        hint = f"; write path: '{quoted}'" if quoted != path and _parses(quoted) else ""
        raise ValueError(f"`{path}` is not valid JMESPath{hint}") from None
    known = Functions.FUNCTION_TABLE
    for node in nodes:
        if node["type"] == "function_expression" and (name := node["value"]) not in known:
            raise ValueError(f"JMESPath has no function `{name}`{suggestion(name, known)}")
    return path


def path_nodes(node: Any) -> list[JsonObject]:
    if not isinstance(node, dict):
        return []
    return [node, *(inner for child in node["children"] for inner in path_nodes(child))]


def path_key(key: str) -> str:
    """A key as it is written in a `path`."""
    return key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else to_json(key)


def _quoted_if_needed(part: str) -> str:
    name, bracket, rest = part.partition("[")
    plain = re.fullmatch(r'([A-Za-z_]\w*|\*|".*")?', name, re.ASCII)
    return (name if plain else to_json(name)) + bracket + rest


def _parses(path: str) -> bool:
    try:
        jmespath.compile(path)
    except (JMESPathError, RecursionError):
        return False
    return True


def _valid_pattern(pattern: str) -> str:
    try:
        compiled(pattern)
    except ValueError as error:
        raise ValueError(f"not a valid regular expression: {error}") from None
    with suppress(TimeoutError):
        if not _ASSERTION.search(pattern) and compiled(pattern).search("", timeout=1):
            raise ValueError("it is found in every text, even an empty one, so it could never fail")
    return pattern


def _is_enforced(schema: JsonObject) -> JsonObject:
    """JSON Schema passes what it does not know."""
    from referencing.jsonschema import DRAFT202012

    if schema.keys() <= _ANNOTATIONS:
        raise ValueError("it asks for nothing, so it could never fail")
    pending = [schema]
    while pending:
        part = pending.pop()
        if (name := part.get("format", "date")) not in FORMATS:
            known = ", ".join(FORMATS)
            raise ValueError(
                f"the format `{name}` is not checked; write a `pattern`, or use {known}"
            )
        if "dependencies" in part:
            raise ValueError("`dependencies` is not checked; write `dependentRequired`")
        pending += (inner for inner in DRAFT202012.subresources_of(part) if isinstance(inner, dict))
    return schema


def _valid_tool(pattern: str) -> str:
    if "*" in pattern[:-1]:
        raise ValueError("a `*` may only stand at the end, as in `slack.*`")
    return pattern


ToolPattern = Annotated[Name, AfterValidator(_valid_tool)]


class Check(Spec):
    name: Name | None = None
    negated: bool = Field(default=False, alias="not")
    path: Annotated[Name, AfterValidator(_valid_path)] | None = None

    equals: Json = None
    contains: Json = None
    contains_any: list[Json] | None = Field(default=None, min_length=1)
    contains_all: list[Json] | None = Field(default=None, min_length=1)
    matches: Annotated[Name, AfterValidator(_valid_pattern)] | None = None
    one_of: list[Json] | None = Field(default=None, min_length=1)
    present: bool | None = None
    min: float | None = None
    max: float | None = None
    json_schema: Annotated[JsonSchema, AfterValidator(_is_enforced)] | None = Field(
        default=None, alias="schema"
    )
    judge: Name | None = None
    threshold: float | None = Field(default=None, gt=0, le=1)

    status: Literal["succeeded", "failed"] | None = None
    error: Name | None = None
    called: ToolPattern | None = None
    not_called: ToolPattern | None = None
    arguments: JsonObject | None = Field(default=None, alias="with")
    times: int | None = Field(default=None, ge=0)
    tool_sequence: list[ToolPattern] | None = Field(default=None, min_length=1)
    step_sequence: list[Name] | None = Field(default=None, min_length=1)
    used_step: Name | None = None
    exit_ok: bool | None = None
    max_turns: int | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, ge=0)
    max_cost_usd: float | None = Field(default=None, ge=0)
    max_seconds: float | None = Field(default=None, gt=0)

    python: Name | None = None
    javascript: Name | None = None

    @cached_property
    def given(self) -> JsonObject:
        """The keys that the file sets. Null is a value for `equals` alone."""
        values = {_WRITTEN_AS.get(f, f): getattr(self, f) for f in sorted(self.model_fields_set)}
        return {key: v for key, v in values.items() if v is not None or key == "equals"}

    @cached_property
    def kind(self) -> str:
        return next(kind for kind in KINDS if kind in self.given)

    @property
    def readings(self) -> list[Json]:
        """The values that `equals` accepts."""
        return [self.equals]

    @property
    def meaning(self) -> JsonObject:
        """What is tested, without the label."""
        unnamed = {key: value for key, value in self.given.items() if key != "name"}
        return unnamed | {"not": self.negated}

    @model_validator(mode="after")
    def _tests_one_thing(self) -> Self:
        kinds = [key for key in self.given if key in KINDS]
        if not kinds:
            raise ValueError(
                "tests nothing; add `equals`, `contains`, `matches`, `present` or another check"
            )
        if len(kinds) > 1 and kinds != ["max", "min"]:
            raise ValueError(f"has both `{kinds[0]}` and `{kinds[1]}`; make them two checks")
        for option, partners in _OPTIONS.items():
            if option in self.given and kinds[0] not in partners:
                raise ValueError(f"`{option}` does not go with `{kinds[0]}`")
        if self.contains in ("", {}):
            raise ValueError("`contains` is empty, so it could never fail")
        if any(part in ("", {}) for part in self.contains_any or self.contains_all or ()):
            raise ValueError(f"`{kinds[0]}` has an empty part, which everything contains")
        if self.status == "succeeded" and self.error:
            raise ValueError("`error` goes with `status: failed`")
        for (key, *_), value in leaves(self.given):
            tag = isinstance(value, str) and _TEMPLATE.search(value)
            if tag and key not in ("name", "judge", "condition"):
                remedy = "read `expected`" if key in CODE_KINDS else f"write {{$from: {tag[1]}}}"
                raise ValueError(
                    f"`{key}` is no template, so `{tag[0]}` is not filled in; {remedy}"
                )
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self


class CellEquals(Check):
    """`equals` a CSV cell: `42` there may be the number or the text."""

    _cell: str = PrivateAttr("")

    def written_as(self, cell: str) -> Self:
        self._cell = cell
        return self

    @property
    def readings(self) -> list[Json]:
        try:
            is_word = self._cell.lower() in ("true", "false")
            return [
                self.equals,
                self._cell,
                json.loads(self._cell.lower() if is_word else self._cell),
            ]
        except (ValueError, RecursionError):
            return [self.equals]
