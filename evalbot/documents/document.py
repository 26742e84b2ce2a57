"""A YAML or JSON file as plain JSON values, with a way back to its lines."""

import math
import operator
import re
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import yaml

from evalbot.documents import yaml_slips
from evalbot.documents.layout import with_whole_emoji
from evalbot.documents.yaml_hints import NO_BREAK_SPACE, explain
from evalbot.errors import InvalidFiles, Problem
from evalbot.json_text import BadJson, read_json
from evalbot.limits import DEEPEST, TOO_DEEP
from evalbot.values import Json, JsonObject, spelt
from evalbot.wording import shorten

Place = Sequence[str | int]
T = TypeVar("T")

MOST_VALUES_FROM_ALIASES = 200_000
MOST_TEXT_FROM_ALIASES = 100_000_000

_UNTAGGED, _AS_WRITTEN = "untagged", "tag:yaml.org,2002:str"
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_WORDS: dict[str, bool | None] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
# `02134`, `+4915112345678` and `0x1F` are codes, which would lose characters as numbers.
_NUMBER = re.compile(
    r"(?P<whole>-?(0|[1-9][0-9]{0,3999}))"
    r"|(?P<json>-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?)"
    r"|(?P<float>[-+]?(\.[0-9]+|(0|[1-9][0-9]*)\.[0-9]*)([eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)"
)


class _Composer(yaml.CBaseLoader):
    """libyaml without PyYAML's 1.1 typing: it only notes which nodes had no tag."""

    # The parser calls these for each node, and built-in functions are far quicker to call.
    resolve: Any = _UNTAGGED.format
    descend_resolver: Any = operator.is_
    ascend_resolver: Any = tuple


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.tag == _UNTAGGED and not node.style


def _compose(text: str) -> list[yaml.Node]:
    documents = yaml.compose_all(text, Loader=_Composer)
    return [node for node in documents if node.value != ""]


class Reading(NamedTuple):
    content: Json
    # Those that did not stop the reading.
    problems: list[Problem]
    # Where the content is valid, and most likely not what its writer meant.
    slips: list[Problem]


class Document:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self._derived: dict[Hashable, object] = {}

    def once(self, derive: Callable[..., T], *args: Hashable) -> T:
        """`derive(document, *args)`, worked out once for all versions that hold this file."""
        key = derive, args
        if key not in self._derived:
            self._derived[key] = derive(self, *args)
        return cast(T, self._derived[key])

    def parse(self) -> tuple[Json, list[Problem]]:
        """As `read`, with the slips among the problems."""
        content, problems, slips = self.read()
        return content, problems + slips

    def read(self) -> Reading:
        """Raises the problems that stop the reading."""
        if self.path.endswith(".json"):
            return self._read_json()
        try:
            nodes = _compose(source := with_whole_emoji(self.text))
        except yaml.YAMLError as error:
            raise InvalidFiles([Problem(self.path, *explain(error, self.text))]) from None
        converter = _Converter(self.path, source)
        if len(nodes) > 1:
            converter.note(nodes[1], "a second document starts here; give it a file of its own")
        content = converter.convert(nodes[0], 0) if nodes else None
        return Reading(content, converter.problems, converter.slips)

    def _read_json(self) -> Reading:
        try:
            content, mistakes = read_json(self.text)
        except BadJson as error:
            raise InvalidFiles([Problem(self.path, error.line, error.cause)]) from None
        return Reading(content, [Problem(self.path, m.line, m.cause) for m in mistakes], [])

    def problem(self, place: Place, message: str, line_within: int = 0) -> Problem:
        """`line_within` counts from 1 inside a text of several lines."""
        line, name, node = self._locate(place)
        if line_within and isinstance(node, yaml.ScalarNode) and node.style == "|":
            line = node.start_mark.line + 1 + line_within
        return Problem(self.path, line, f"{name}: {message}" if name else message)

    def line(self, place: Place) -> int:
        return self._locate(place)[0]

    def is_block(self, place: Place) -> bool:
        """Whether the text there is written under a `|` or a `>`."""
        return getattr(self._locate(place)[2], "style", None) in ("|", ">")

    def _locate(self, place: Place) -> tuple[int, str, yaml.Node | None]:
        """Passes over parts that the file lacks, such as a union's tag in pydantic's errors."""
        node, line, name = self._root, 1, ""
        for part in place:
            if isinstance(node, yaml.MappingNode):
                if pair := next((p for p in reversed(node.value) if p[0].value == part), None):
                    node, line, name = pair[1], pair[0].start_mark.line + 1, f"{name}.{part}"
            elif isinstance(node, yaml.SequenceNode) and part in range(len(node.value)):
                node = node.value[part]
                line, name = node.start_mark.line + 1, f"{name}[{part}]"
        return line, name.removeprefix("."), node

    @cached_property
    def _root(self) -> Any:
        """Composed anew, since nodes are large and few files ever need their positions."""
        try:
            return next(iter(_compose(with_whole_emoji(self.text))), None)
        except yaml.YAMLError:  # Some JSON is not YAML.
            return None


class _Converter:
    """Types scalars by the YAML 1.2 core schema, in which `NO`, `on` and dates are strings."""

    def __init__(self, path: str, source: str) -> None:
        self.path = path
        self.source = source
        self.has_no_break_space = "\xa0" in source
        self.has_slip_signs = bool(yaml_slips.SIGNS_IN_SCALARS.search(source))
        self.values_left = len(source) + MOST_VALUES_FROM_ALIASES
        self.text_left = len(source) + MOST_TEXT_FROM_ALIASES
        self.problems: list[Problem] = []
        self.slips: list[Problem] = []

    def note(self, node: yaml.Node, message: str) -> None:
        self.problems.append(Problem(self.path, node.start_mark.line + 1, message))

    def note_slip(self, node: yaml.Node, message: str | None) -> None:
        if message:
            self.slips.append(Problem(self.path, node.start_mark.line + 1, message))

    def convert(self, node: yaml.Node, depth: int, key: str = "") -> Json:
        self.values_left -= 1
        if self.values_left < 0:
            self.note(node, f"aliases expand to more than {MOST_VALUES_FROM_ALIASES:,} values")
            raise InvalidFiles(self.problems)
        if depth > DEEPEST:
            self.note(node, f"{TOO_DEEP}, or an alias holds itself")
            raise InvalidFiles(self.problems)
        if isinstance(node, yaml.ScalarNode):
            self._count_text(node)
            is_typed = not node.style if node.tag == _UNTAGGED else node.tag in _CORE_TAGS
            value = self._scalar(node) if is_typed else node.value
            if node.tag in _CORE_TAGS and isinstance(value, str):
                self.note(node, f"`{shorten(value, 40)}` is no `!!{node.tag.rpartition(':')[2]}`")
            if self.has_slip_signs:
                is_text = isinstance(value, str)
                self.note_slip(node, yaml_slips.in_scalar(node, is_text, key, self.source))
            if is_typed:
                return value
        if node.tag not in (_UNTAGGED, _AS_WRITTEN) and not node.tag.endswith((":map", ":seq")):
            self.note(node, f"`{node.tag}` is read as a YAML tag; put the value in quotes")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            for item, message in yaml_slips.in_list(node, key, self.source):
                self.note_slip(item, message)
            return [self.convert(item, depth + 1) for item in node.value]
        return node.value

    def _count_text(self, node: yaml.Node) -> None:
        self.text_left -= len(node.value)
        if self.text_left < 0:
            self.note(node, f"aliases expand to more than {MOST_TEXT_FROM_ALIASES:,} characters")
            raise InvalidFiles(self.problems)

    def _scalar(self, node: yaml.Node) -> Json:
        text: str = node.value
        if text in _WORDS:
            return _WORDS[text]
        if text[0].isalpha() or not (number := _NUMBER.fullmatch(text)):
            return text
        if number["whole"]:
            return int(text)
        if (number["json"] or number["float"]) and math.isfinite(float(text)):
            return spelt(text) if number["json"] else float(text)
        self.note(node, f"JSON has no such number as `{shorten(text, 40)}`; put it in quotes")
        return text

    def _mapping(self, node: yaml.MappingNode, depth: int) -> Json:
        own: JsonObject = {}
        merged: JsonObject = {}
        firsts: dict[str, yaml.Node] = {}
        for index, (key, value) in enumerate(node.value):
            if not isinstance(key, yaml.ScalarNode):
                self.note(key, 'a value that starts with `{{` needs quotes: "{{ … }}"')
                return ""
            if key.value == "<<" and _is_plain(key):
                source = self.convert(value, depth)
                for mapping in source if isinstance(source, list) else [source]:
                    if isinstance(mapping, dict):
                        merged = mapping | merged
                    else:
                        self.note(key, "`<<` merges mappings only")
                continue
            self._count_text(key)
            if self.has_no_break_space or value.value == "":
                self.note_slip(key, yaml_slips.in_entry(node, index, self.source))
                if _is_plain(value) and yaml_slips.was_meant_as_block(key, value):
                    self.note_slip(value, NO_BREAK_SPACE)
            firsts.setdefault(key.value, key)
            if key.value in own:
                first = firsts[key.value].start_mark.line
                self.note(key, f"`{key.value}` is given twice; the first is on line {first + 1}")
            own[key.value] = self.convert(value, depth, key.value)
        return merged | own if merged else own
