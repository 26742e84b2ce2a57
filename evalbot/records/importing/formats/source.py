"""A file to import, as JSON values that know their line."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from evalbot.encoding import BadEncoding, decode
from evalbot.errors import Problem
from evalbot.json_text import BadJson, member_lines, strict_json
from evalbot.spec.project import Project
from evalbot.values import Json

# An indented object, as a console exporter prints one after the other; else a line.
_RECORD = re.compile(r"^\{\n(?:(?:[ \t].*)?\n)*+\}.*|^[ \t]*+\S.*", re.M)


class SourceItem(NamedTuple):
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

    def items(self, data: bytes) -> list[SourceItem]:
        """One value, the members of one list, or values that follow each other."""
        try:
            text = decode(data).text.replace("\r\n", "\n").replace("\r", "\n")
            value = strict_json(text)
        except BadEncoding as error:
            self.refuse(1, str(error))
            return []
        except BadJson as error:
            if _is_a_series(text):
                return list(self._series(text))
            self.refuse(error.line, error.cause)
            return []
        if isinstance(value, list):
            return list(map(SourceItem, member_lines(text), value))
        return [SourceItem(1 + text.count("\n", 0, len(text) - len(text.lstrip())), value)]

    def _series(self, text: str) -> Iterator[SourceItem]:
        line, counted = 1, 0
        for record in _RECORD.finditer(text):
            line, counted = line + text.count("\n", counted, record.start()), record.start()
            try:
                yield SourceItem(line, strict_json(record[0]))
            except BadJson as error:
                self.refuse(line + error.line - 1, error.cause)


def _is_a_series(text: str) -> bool:
    for index, found in enumerate(_RECORD.finditer(text)):
        record = found[0].rstrip()
        if index == 0 and record in ("[", "{"):
            return False
        if record.startswith("{") and record.endswith("}"):
            return True
    return False
