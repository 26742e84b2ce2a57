"""A file to import, as JSON values that know their line."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from evalbot.errors import Problem
from evalbot.json_text import STRICT, strict_json
from evalbot.spec.project import Project
from evalbot.values import Json

# The time of a run that does not tell its own, in a file that was never imported.
UNDATED = datetime(1970, 1, 1, tzinfo=UTC)


class Item(NamedTuple):
    line: int
    value: Json


@dataclass(frozen=True)
class Naming:
    """What the user says about runs whose own names do not tell."""

    workflow: str | None = None
    steps_by_span: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Source:
    name: str
    project: Project
    naming: Naming
    read_at: datetime
    problems: list[Problem] = field(default_factory=list)
    # What was read, but has no place in a workflow.
    unmapped: list[Problem] = field(default_factory=list)

    def refuse(self, line: int, why: str) -> None:
        self.problems.append(Problem(self.name, line, why))

    def leave_out(self, line: int, what: str) -> None:
        self.unmapped.append(Problem(self.name, line, what))

    def time_of(self, position: int) -> datetime:
        """For a run that does not tell its own: the further down, the newer."""
        return self.read_at + timedelta(microseconds=position)

    def items(self, data: bytes) -> list[Item]:
        """One value, the members of one list, or a value on each line."""
        try:
            text = data.decode("utf-8-sig")
            value = strict_json(text)
        except (ValueError, RecursionError) as error:
            lines = data.splitlines()
            if sum(map(_stands_alone, lines)) and lines[0].strip() not in (b"[", b"{"):
                return list(self._by_line(lines))
            self.refuse(_line_of(error), _cause(error) if data.strip() else "the file is empty")
            return []
        if isinstance(value, list):
            return list(_members(text, len(value)))
        return [Item(1 + text.count("\n", 0, len(text) - len(text.lstrip())), value)]

    def _by_line(self, lines: list[bytes]) -> Iterator[Item]:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield Item(number, strict_json(line.decode("utf-8-sig")))
            except (ValueError, RecursionError) as error:
                self.refuse(number, _cause(error))


_BETWEEN = re.compile(r"\s*[\[,]\s*")


def _members(text: str, count: int) -> Iterator[Item]:
    line, start, end = 1, 0, 0
    for _ in range(count):
        gap = _BETWEEN.match(text, end)
        assert gap is not None
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        value, end = STRICT.raw_decode(text, start)
        yield Item(line, value)


def _stands_alone(line: bytes) -> bool:
    return line.startswith(b"{") and line.rstrip().endswith(b"}")


def _line_of(error: Exception) -> int:
    if isinstance(error, UnicodeDecodeError):
        return error.object.count(b"\n", 0, error.start) + 1
    return error.lineno if isinstance(error, json.JSONDecodeError) else 1


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "not UTF-8 text; save it as UTF-8"
    if isinstance(error, json.JSONDecodeError):
        ends = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        return "the JSON is cut off" if ends else f"not valid JSON: {error.msg.removesuffix(' at')}"
    return "the JSON is nested too deeply" if isinstance(error, RecursionError) else str(error)
