"""The rows of a dataset, each with the place that it came from."""

import re
from collections.abc import Iterator

from msgspec import Struct

from evalbot.documents.document import Document, Place, Reading
from evalbot.errors import InvalidFiles, Problem
from evalbot.json_text import BadJson, member_lines, strict_json
from evalbot.values import Json, JsonObject


class Row(Struct, frozen=True):
    """Names its problems as a `Document` does."""

    file: str
    number: int
    data: Json
    # A CSV file has no types: these are its cells as they were written, by column.
    cells: dict[str, str] | None = None
    header_line: int | None = None
    # The columns that were not read.
    notes: tuple[str, ...] = ()

    @property
    def reading(self) -> Reading:
        return Reading(self.data, [], [])

    def problem(self, place: Place, message: str, line_within: int = 0) -> Problem:
        name = ".".join(map(str, place))
        return Problem(self.file, self.number, f"{name}: {message}" if name else message)

    def line(self, place: Place) -> int:
        return self.number


def inline_rows(document: Document, cases: list[Json]) -> Iterator[Row]:
    for index, case in enumerate(cases):
        yield Row(document.path, document.line(("cases", index)), case)


def jsonl_rows(file: str, text: str, problems: list[Problem]) -> Iterator[Row]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not line.strip():
            continue
        if line.strip() in ("[", "{"):
            message = "not valid JSON: a JSONL file has one whole case a line"
            problems.append(Problem(file, number, message))
            return
        try:
            yield Row(file, number, strict_json(line))
        except BadJson as error:
            problems.append(Problem(file, number, error.cause))


def json_rows(file: str, text: str) -> Iterator[Row]:
    try:
        data = strict_json(text)
    except BadJson as error:
        raise InvalidFiles([Problem(file, error.line, error.cause)]) from None
    cases = data["cases"] if isinstance(data, dict) and data.keys() == {"cases"} else data
    if not isinstance(cases, list):
        raise InvalidFiles([Problem(file, 1, "must be a list of cases")])
    for number, case in zip(member_lines(text), cases, strict=True):
        yield Row(file, number, case)


def yaml_rows(file: str, text: str, problems: list[Problem], slips: list[Problem]) -> Iterator[Row]:
    document = Document(file, text)
    data, mistakes, found = document.read()
    problems += mistakes
    slips += found
    at = ("cases",) if isinstance(data, dict) and data.keys() == {"cases"} else ()
    if not isinstance(cases := data["cases"] if at else data or [], list):
        raise InvalidFiles([Problem(file, 1, "must be a list of cases")])
    for index, case in enumerate(cases):
        yield Row(file, document.line((*at, index)), case)


def laid_over(under: Json, over: Json) -> Json:
    """Merges two values. Mappings are merged all the way down; anything else is replaced."""
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    merged: JsonObject = dict(under)
    for key, value in over.items():
        merged[key] = laid_over(under.get(key), value)
    return merged
