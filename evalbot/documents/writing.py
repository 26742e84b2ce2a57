"""YAML as a person would write an eval. It reads back the same through `documents.document`."""

import math
import re

from evalbot.errors import UsageError
from evalbot.limits import TOO_DEEP, is_too_deep
from evalbot.values import Json, to_text, walk

WIDTH = 100
INDENT = 2
# YAML wants a longer key marked with `?`.
_LONGEST_KEY = 1000

# Includes what YAML 1.1 reads as true or false, for the sake of other tools.
_RESERVED = {"null", "true", "false", "yes", "no", "on", "off"}
_PLAIN = re.compile(r"(?!.*(: | #))([^\W\d]|[/$(]).*(?<![ :])")
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r"}


def to_yaml(value: Json) -> str:
    if is_too_deep(value):
        raise UsageError(f"an eval cannot hold a value that is {TOO_DEEP}")
    if isinstance(value, dict | list) and value:
        return block(value, 0) + "\n"
    return flow(value) + "\n"


def comment(text: str) -> str:
    """One comment line, whatever the text holds."""
    return "# " + "".join(char if char.isprintable() else " " for char in text).rstrip() + "\n"


def flow(value: Json) -> str:
    """On one line."""
    if isinstance(value, dict):
        pairs = (f"{_marked(flow(key))}: {flow(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    return quoted(value) if isinstance(value, str) and set(value) & set(",[]{}:?") else bare(value)


def bare(value: Json) -> str:
    """A scalar outside brackets, where fewer texts need quotes."""
    if isinstance(value, str):
        plain = value.isprintable() and _PLAIN.fullmatch(value) and value.lower() not in _RESERVED
        return value if plain else quoted(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"an eval cannot hold the number `{value}`, which JSON lacks")
    return to_text(value)


def block(value: dict[str, Json] | list[Json], indent: int) -> str:
    """One entry after the other, each starting a line."""
    pad = " " * indent
    if isinstance(value, list):
        return "\n".join(f"{pad}-{after_dash(item, indent)}" for item in value)
    lines = []
    for key, item in value.items():
        name = bare(key)
        head = pad + (name if len(name) <= _LONGEST_KEY else f"? {name}\n{pad}") + ":"
        lines.append(head + after_key(item, indent, len(head)))
    return "\n".join(lines)


def after_key(value: Json, indent: int, column: int) -> str:
    """What follows the colon of a key that starts at `indent`."""
    if not (isinstance(value, dict | list) and value):
        return " " + _leaf(value, indent)
    items = value.values() if isinstance(value, dict) else value
    # At the top, each check, fixture and stub gets a line of its own.
    is_section = indent == 0 and any(isinstance(item, dict) for item in items)
    if not is_section and _fits(value, column):
        return " " + flow(value)
    return "\n" + block(value, indent + INDENT)


def after_dash(value: Json, indent: int) -> str:
    if not (isinstance(value, dict | list) and value):
        return " " + _leaf(value, indent)
    is_one_pair = isinstance(value, dict) and len(value) == 1
    if not is_one_pair and _fits(value, indent + 1):
        return " " + flow(value)
    return " " + block(value, indent + INDENT).lstrip(" ")


def literal(text: str, indent: int, step: int = INDENT) -> list[str] | None:
    """The header and lines of a block scalar; None for text that needs escapes."""
    if not text.strip() or not all(char.isprintable() or char in "\n\t" for char in text):
        return None
    explicit_indent = str(step) if text.lstrip("\n")[0] in " \t" else ""
    ending = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
    lines = text.removesuffix("\n").split("\n")
    return [f"|{explicit_indent}{ending}", *(ln and " " * (indent + step) + ln for ln in lines)]


def _leaf(value: Json, indent: int) -> str:
    if isinstance(value, str) and "\n" in value and (lines := literal(value, indent)):
        return "\n".join(lines)
    return flow(value) if isinstance(value, dict | list) else bare(value)


def _fits(value: Json, column: int) -> bool:
    return not _has_line_breaks(value) and column + 1 + len(flow(value)) <= WIDTH


def _has_line_breaks(value: Json) -> bool:
    return any(isinstance(item, str) and "\n" in item for _, item in walk(value))


def _marked(key: str) -> str:
    return key if len(key) <= _LONGEST_KEY else f"? {key} "


def quoted(text: str) -> str:
    if text.isprintable() and "'" not in text and set(text) & set('\\"'):
        return f"'{text}'"
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(char: str) -> str:
    if char in _ESCAPES or char.isprintable():
        return _ESCAPES.get(char, char)
    code = ord(char)
    if 0xD800 <= code <= 0xDFFF:
        raise UsageError(f"an eval cannot hold \\u{code:04x}, which is half of a character")
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
