"""The rows of a dataset, each with the place that it came from."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalbot.errors import InvalidFiles, Problem
from evalbot.spec.document import Document, Place
from evalbot.spec.json_file import read_json
from evalbot.values import Json, JsonObject


@dataclass(frozen=True)
class Row:
    """Names its problems as a `Document` does."""

    file: str
    number: int
    data: Json
    # A CSV file has no types: these are its cells as they were written, by column.
    cells: dict[str, str] | None = None

    def problem(self, place: Place, message: str, line_within: int = 0) -> Problem:
        name = ".".join(map(str, place))
        return Problem(self.file, self.number, f"{name}: {message}" if name else message)

    def line(self, place: Place) -> int:
        return self.number


def inline_rows(document: Document, cases: list[Json]) -> Iterator[Row]:
    for index, case in enumerate(cases):
        yield Row(document.path, document.line(("cases", index)), case)


def jsonl_rows(file: str, text: str, problems: list[Problem]) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            data, found = read_json(file, line)
        except InvalidFiles as error:
            data, found = None, error.problems
        hint = "; a JSONL file has one whole case a line" * (line.strip() in ("[", "{"))
        problems += (Problem(file, number, problem.message + hint) for problem in found)
        if hint:
            return
        if not found:
            yield Row(file, number, data)


def json_rows(file: str, text: str) -> Iterator[Row]:
    data, found = read_json(file, text)
    if found:
        raise InvalidFiles(found)
    cases = data["cases"] if isinstance(data, dict) and data.keys() == {"cases"} else data
    if not isinstance(cases, list):
        raise InvalidFiles([Problem(file, 1, "must be a list of cases")])
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s,]*")
    position, counted, number = text.index("[") + 1, 0, 1
    for case in cases:
        position = gap.match(text, position).end()  # type: ignore[union-attr]
        number, counted = number + text.count("\n", counted, position), position
        yield Row(file, number, case)
        position = decoder.raw_decode(text, position)[1]


def laid_over(under: Json, over: Json) -> Json:
    """Mappings are merged all the way down; anything else is replaced."""
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    merged: JsonObject = dict(under)
    for key, value in over.items():
        merged[key] = laid_over(under.get(key), value)
    return merged
