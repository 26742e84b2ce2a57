"""Tables, in which a value goes by the name of its column."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from evalbot.privacy import shapes
from evalbot.privacy.shapes import Span

_HEADING = re.compile(r"[A-Za-z_][\w .-]{0,40}")
_CELLS = {
    "|": re.compile(r"(?:^|\|)([^|]*)"),
    "\t": re.compile(r"(?:^|\t)([^\t]*)"),
    ",": re.compile(r'(?:^|,)("[^"]*"|[^,]*)'),
    ";": re.compile(r'(?:^|;)("[^"]*"|[^;]*)'),
}


def columns_among(fields: Iterable[tuple[Any, Any]]) -> list[str]:
    """Of a table such as `{columns: [...], rows: [[...]]}`."""
    for key, value in fields:
        is_named = re.match(r"(?i)col(s|umn)|head(er|ing)|field|keys", str(key))
        if is_named and isinstance(value, list | tuple):
            names: list[Any] = [c.get("name") if isinstance(c, dict) else c for c in value]
            if names and all(isinstance(name, str) for name in names):
                return names
    return []


def columns_in(row: Any) -> list[str]:
    """The names in a table's first row, if that is what it holds."""
    if not isinstance(row, list | tuple):
        return []
    if not all(isinstance(cell, str) and _HEADING.fullmatch(cell) for cell in row):
        return []
    return [] if len(row) == 2 and shapes.is_secret_pair(*row) else list(row)


def secrets_in(text: str) -> Iterator[Span]:
    """Where a table in CSV or Markdown holds them, in a text of several lines."""
    if not shapes.may_name_a_secret(text):
        return
    for separator, cell in _CELLS.items():
        if separator not in text:
            continue
        columns: list[str] = []
        for line in re.finditer(r"(?m)^.*", text):
            if separator not in line[0]:
                columns = []
                continue
            cells = list(cell.finditer(line[0].replace("\r", " ")))
            values = [found[1].strip(' "*`') for found in cells]
            names = columns
            if separator == "|" and len(values) == 4 and shapes.is_secret_pair(*values[1:3]):
                names = ["", "", values[1]]
            for name, value, found in zip(names, values, cells, strict=False):
                if shapes.is_secret_pair(name, value):
                    start = line.start() + found.start(1) + found[1].index(value)
                    yield start, start + len(value)
            filled = list(filter(None, values))
            if not columns and len(filled) > 1 and all(map(_HEADING.fullmatch, filled)):
                columns = values
