"""Where each value of a YAML or JSON text starts and ends, in characters."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal

import yaml
from msgspec import Struct, field

# White space, comments, anchors and tags.
_GAP = re.compile(r"(?:\s|#[^\n]*|[&!]\S*)*")
_JSON_GAP = re.compile(r"[\s,:]*")
_DOUBLE_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"', re.S)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"(\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2}))|\\.")


class TextSpan(Struct):
    kind: Literal["scalar", "mapping", "list", "alias"]
    start: int
    end: int
    # A scalar's quote, `|` or `>`; "flow" for a collection in brackets.
    style: str = ""
    entries: list["Entry"] = field(default_factory=list)

    def entry(self, name: str | int) -> "Entry | None":
        return next((entry for entry in self.entries if entry.name == name), None)


class Entry(Struct):
    name: str | int
    start: int
    # Just past the colon or the dash.
    opened: int
    key: TextSpan | None
    value: TextSpan


def with_whole_emoji(text: str) -> str:
    """libyaml refuses `"\\ud83d\\ude00"`, which JSON writers give. Everything keeps its place."""
    if not _SURROGATE.search(text):
        return text

    def whole(escape: re.Match[str]) -> str:
        if not escape[1]:
            return escape[0]
        emoji = json.loads(f'"{escape[1]}"')
        return f"\\U{ord(emoji):08x}"

    pieces: list[str] = []
    done = 0
    for token in yaml.scan(_SURROGATE.sub(r"\\u00", text), Loader=yaml.CBaseLoader):
        if isinstance(token, yaml.ScalarToken) and token.style == '"':
            start, end = token.start_mark.index, token.end_mark.index
            pieces += text[done:start], _ESCAPE.sub(whole, text[start:end]).ljust(end - start)
            done = end
    return "".join(pieces) + text[done:]


def of_yaml(text: str) -> TextSpan | None:
    """The span of a YAML text's value. None for a file that holds nothing but comments."""
    events = yaml.parse(with_whole_emoji(text), Loader=yaml.CBaseLoader)
    for event in events:
        if isinstance(event, yaml.NodeEvent):
            span = _yaml_span(event, events, text)
            return span if span.end > span.start else None
    return None


def _yaml_span(event: Any, events: Iterator[Any], text: str) -> TextSpan:
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return TextSpan("alias", start, end)
    if isinstance(event, yaml.ScalarEvent):
        if event.style in ("|", ">"):
            end = start + len(text[start:end].rstrip())
            end = line_end(text, end)
        elif event.style == '"' and (written := _DOUBLE_QUOTED.search(text, start)):
            end = written.end()  # Longer than libyaml's where it holds an emoji in halves.
        return TextSpan("scalar", start, end, event.style or "")
    is_mapping = isinstance(event, yaml.MappingStartEvent)
    style = "flow" if event.flow_style else ""
    span = TextSpan("mapping" if is_mapping else "list", start, start, style)
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        first = _yaml_span(inner, events, text)
        if is_mapping:
            value = _yaml_span(next(events), events, text)
            name = getattr(inner, "value", "")
            entry = Entry(name, first.start, _past_gap(text, first.end) + 1, first, value)
        else:
            dash = first.start if span.style else _past_gap(text, span.end)
            entry = Entry(len(span.entries), dash, dash + 1, None, first)
        span.entries.append(entry)
        span.end = entry.value.end
    if span.style and inner.end_mark:
        span.end = inner.end_mark.index
    return span


def of_json(text: str, at: int = 0) -> TextSpan:
    """The span of the JSON value that starts at `at`. The text has to be valid."""
    start = _past_gap(text, at, _JSON_GAP)
    if text[start] not in "{[":
        return TextSpan("scalar", start, json.JSONDecoder().raw_decode(text, start)[1])
    span = TextSpan("mapping" if text[start] == "{" else "list", start, start + 1, "flow")
    while text[at := _past_gap(text, span.end, _JSON_GAP)] not in "}]":
        key = of_json(text, at) if span.kind == "mapping" else None
        value = of_json(text, key.end if key else at)
        name = json.loads(text[at : key.end]) if key else len(span.entries)
        span.entries.append(Entry(name, at, value.start, key, value))
        span.end = value.end
    span.end = at + 1
    return span


def line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def line_end(text: str, at: int) -> int:
    """Before the line break, be it LF or CRLF."""
    end = text.find("\n", at)
    return len(text) if end < 0 else end - text.endswith("\r", at, end)


def next_line(text: str, at: int) -> int:
    return text.find("\n", at) + 1 or len(text)


def column(text: str, at: int) -> int:
    return at - line_start(text, at)


def lead(text: str, at: int) -> str:
    """What stands before this on its line."""
    return text[line_start(text, at) : at]


def _past_gap(text: str, at: int, gap: re.Pattern[str] = _GAP) -> int:
    found = gap.match(text, at)
    return found.end() if found else at
