"""One entry of an eval's `expect`."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from msgspec.structs import replace
from pydantic import (
    AfterValidator,
    Field,
    GetJsonSchemaHandler,
    ValidationError,
    create_model,
)
from pydantic_core import CoreSchema, core_schema

from evalbot.checks import KINDS, kind_of
from evalbot.checks.kind import Key, Kind, Mentions, Need, OnOutput
from evalbot.deferring import adapter_of
from evalbot.spec.base import Name, Spec, first_cause
from evalbot.values import Json, JsonObject, KeyPath, leaves, to_json
from evalbot.wording import suggestion

# Keys that can be no field's name. Digests depend on these names, since `given` is in their order.
_FIELDS = {"with": "arguments", "schema": "json_schema", "not": "negated"}
_WRITTEN_AS = {name: key for key, name in _FIELDS.items()}
_TEMPLATE = re.compile(r"\{\{-?\s*((?:trigger|inputs|steps|artifacts|expected)\b[\w.]*)[^{}]*\}\}")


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


JmesPath = Annotated[Name, AfterValidator(_valid_path)]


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


def _keys() -> dict[str, Key]:
    keys = {
        "name": Key(Name, "Its name in reports. A check with a name is a score too."),
        "path": Key(JmesPath, "JMESPath into the output."),
        "transform": Key(
            Name,
            "A JavaScript function body that is given the value as `output`, and returns what is "
            "checked in its place.",
        ),
    }
    for kind in KINDS.values():
        keys |= {kind.key: kind.takes, **kind.options}
    return keys


KEYS = _keys()


class _Subject(Spec):
    negated: bool = Field(
        default=False, alias="not", description="Turns a pass into a failure, and back."
    )
    step: Name | None = Field(
        default=None,
        description="The step whose output and calls it looks at. Without it, the last step's "
        "output, and all calls.",
    )


@dataclass(slots=True)
class Check:
    """Holds only the keys that are set, since each row of a dataset has checks of its own."""

    # Null is a value for `equals` alone.
    given: JsonObject
    rule: Kind = field(compare=False)
    step: str | None = None
    # Of a scripted conversation: the turn, and its place among that turn's checks.
    _turn: tuple[int, int] | None = None

    @classmethod
    @functools.cache
    def keys(cls) -> type[Spec]:
        """Validates the keys of a check, and describes them to editors."""
        fields: dict[str, Any] = {
            _FIELDS.get(name, name): (
                key.type if key.type is Json else key.type | None,
                Field(default=None, alias=name, description=key.description),
            )
            for name, key in KEYS.items()
        }
        return create_model("Check", __base__=_Subject, __module__=__name__, **fields)

    @classmethod
    def of(cls, written: Json) -> Self:
        """Raises a `ValidationError`."""
        kind: type = cls
        check: Self = adapter_of(kind).validate_python(written)
        return check

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        """Without `keys`, which are slow to build, and which most workflows have no use for."""
        as_given = core_schema.plain_serializer_function_ser_schema(lambda check: check.given)
        return core_schema.no_info_plain_validator_function(
            cls._read, ref=cls.__name__, serialization=as_given
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, _: Any, handler: GetJsonSchemaHandler) -> JsonObject:
        cls.keys().model_rebuild()
        return handler(cls.keys().__pydantic_core_schema__)

    @classmethod
    def _read(cls, written: Json) -> Self:
        """Evals repeat their checks. Texts alone compare as they are written: 1 equals true."""
        if isinstance(written, dict) and all(map(_is_only_text, written.values())):
            return cls._of_texts(*((k, v if type(v) is str else (*v,)) for k, v in written.items()))
        return cls._validated(written)

    @classmethod
    @functools.lru_cache(maxsize=256)
    def _of_texts(cls, *written: tuple[str, str | tuple[str, ...]]) -> Self:
        return cls._validated({k: v if type(v) is str else list(v) for k, v in written})

    @classmethod
    def _validated(cls, written: Json) -> Self:
        keys = cls.keys().model_validate(written)
        given = {}
        for name in sorted(keys.model_fields_set):
            if (value := getattr(keys, name)) is not None or name == "equals":
                given[_WRITTEN_AS.get(name, name)] = value
        return cls(given, _rule_of(given), given.get("step"))

    def in_turn(self, turn: int, index: int) -> Self:
        """As check `index` of a scripted conversation's `turn`, both from 0."""
        if not (isinstance(self.rule, OnOutput) or self.rule.refers_to == "tools"):
            raise ValueError(
                f"`{self.kind}` is about the whole conversation; move it to the eval's `expect`"
            )
        return dataclasses.replace(self, _turn=(turn, index))

    @property
    def name(self) -> str | None:
        return self.given.get("name")

    @property
    def path(self) -> str | None:
        return self.rule.path

    @property
    def negated(self) -> bool:
        return self.rule.negated

    @property
    def kind(self) -> str:
        return self.rule.key

    @property
    def turn(self) -> int | None:
        return self._turn[0] if self._turn else None

    @property
    def place_in_turn(self) -> KeyPath | None:
        return self._turn and ("scenario", "turns", self._turn[0], "expect", self._turn[1])

    @property
    def label(self) -> str:
        """Its name in a report."""
        about = self.step if self.turn is None else f"turn {self.turn + 1}"
        if about is None or "name" in self.given:
            return self.rule.label
        return f"{about}: {self.rule.label}"

    @property
    def needs(self) -> frozenset[Need]:
        return self.rule.needs

    @property
    def mentions(self) -> Mentions:
        mentions = self.rule.mentions
        return replace(mentions, steps=(*mentions.steps, self.step)) if self.step else mentions

    def may_read(self, variable: str) -> bool:
        """Whether it has code that is to be given this. It may be large, and few checks read it."""
        return Need.SANDBOX in self.needs and variable in to_json(self.given)

    @property
    def meaning(self) -> JsonObject:
        """What is tested, without the label."""
        unnamed = {key: value for key, value in self.given.items() if key != "name"}
        return unnamed | {"not": self.negated} | ({"turn": self.turn} if self._turn else {})

    @property
    def subject(self) -> tuple[str | None, int | None, str | None]:
        """What it looks at."""
        return self.step, self.turn, self.rule.path

    def implies(self, other: "Check") -> bool:
        """Whether whatever passes this check passes `other` too."""
        if self.negated != other.negated or self.subject != other.subject:
            return False
        return other.rule.implies(self.rule) if self.negated else self.rule.implies(other.rule)


def _is_only_text(value: Json) -> bool:
    return type(value) is str or (type(value) is list and set(map(type, value)) == {str})


def _rule_of(given: JsonObject) -> Kind:
    """Raises a ValueError unless the keys test one thing."""
    kinds = [key for key in given if key in KINDS]
    if not kinds:
        raise ValueError(
            "tests nothing; add `equals`, `contains`, `matches`, `present` or another check"
        )
    kind = kind_of(given)
    if len(kinds) > 1 and set(kinds) - {kind.key, *kind.options}:
        raise ValueError(f"has both `{kinds[0]}` and `{kinds[1]}`; make them two checks")
    if foreign := _foreign_to(kind).intersection(given):
        raise ValueError(f"`{next(k for k in KEYS if k in foreign)}` does not go with `{kinds[0]}`")
    for number, part in enumerate(given.get("weighted", ()), 1):
        _validate_part(number, part)
    rule = kind(given)
    if "weighted" not in given and rule.refers_to != "template" and "{{" in repr(given):
        _refuse_templates(rule)
    return rule


@functools.cache
def _foreign_to(kind: type[Kind]) -> set[str]:
    on_output = ["path", "transform"] if issubclass(kind, OnOutput) else []
    return KEYS.keys() - {"name", kind.key, *kind.options, *on_output}


def _refuse_templates(rule: Kind) -> None:
    for key, given in rule.given.items():
        if key not in KEYS or key == "name":
            continue
        for _, value in leaves(given):
            if tag := isinstance(value, str) and _TEMPLATE.search(value):
                is_code = Need.SANDBOX in rule.needs
                remedy = "read `expected`" if is_code else f"write {{$from: {tag[1]}}}"
                raise ValueError(
                    f"`{key}` is no template, so `{tag[0]}` is not filled in; {remedy}"
                )


def _validate_part(number: int, part: JsonObject) -> None:
    try:
        check = Check.of({key: v for key, v in part.items() if key != "weight"})
    except ValidationError as error:
        raise ValueError(f"check {number} of `weighted`: {first_cause(error)}") from None
    if check.step or None in (value for key, value in part.items() if key != "equals"):
        raise ValueError(f"check {number} of `weighted` may have no `step`, and no empty key")


def score_names(checks: Sequence[Check]) -> list[str | None]:
    """What each check's score is called; None for one that need not give any.

    A kind's own name is numbered from its second use.
    """
    names, uses = [], [check.name for check in checks]
    for check in checks:
        name = check.name or check.rule.score_name
        if name and not check.name:
            uses.append(name)
            name += f"_{count}" if (count := uses.count(name)) > 1 else ""
        is_scored = Need.MODEL in check.needs or "threshold" in check.given
        names.append(name or (check.label if is_scored else None))
    return names
