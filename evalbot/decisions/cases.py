"""Edits an eval's own keys and each of its cases, in whichever format they are written."""

import csv
import io
import json
import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from evalbot.decisions.files import edited
from evalbot.documents.document import Document
from evalbot.documents.editing import CannotEdit, rename_key, set_value
from evalbot.encoding import decode
from evalbot.repo.edits import Edits
from evalbot.repo.version import Version
from evalbot.spec.datasets.csv_header import AS_TEXT, column_name, header_start, is_note
from evalbot.spec.datasets.csv_rows import csv_rows, separator_of
from evalbot.spec.evals import Case, CaseFile
from evalbot.values import Json, JsonObject, KeyPath, dig, leaves, to_text

_FORMULA = re.compile(r"[=@]|[-+](?![0-9.]+$)")


@dataclass(frozen=True)
class Set:
    place: KeyPath
    value: Json


@dataclass(frozen=True)
class Rename:
    place: KeyPath
    new: str


# Takes a case as it is written, or the eval's own keys, which have no `case_id`.
Change = Callable[[JsonObject], Iterable[Set | Rename]]


def rewritten(version: Version, case: Case, change: Change) -> Edits:
    """The edits to the eval's file and to its dataset."""
    edits = edited(version, case.file, lambda data: _in_document(data, change, is_eval=True))
    if dataset := dataset_of(case.document):
        edits |= edited(version, dataset, lambda data: _in_dataset(dataset, data, change))
    return edits


def written_cases(version: Version, case: Case) -> dict[str | None, JsonObject]:
    """Each case as it is written, by its id. The eval's own keys are under None."""
    found: dict[str | None, JsonObject] = {}

    def note(case: JsonObject) -> list[Set]:
        found[id_of(case)] = case
        return []

    rewritten(version, case, note)
    return found


def id_of(case: JsonObject) -> str | None:
    return to_text(case["case_id"]) if "case_id" in case else None


def dataset_of(document: Document) -> str | None:
    cases = document.parse()[0].get("cases")
    return posixpath.normpath(cases) if isinstance(cases, str) else None


def _in_dataset(path: str, data: bytes, change: Change) -> bytes:
    suffix, saved = posixpath.splitext(path.lower())[1], decode(data)
    if suffix == ".json":
        return _in_document(data, change, is_eval=False)
    if suffix in (".csv", ".tsv"):
        return saved.encode(_in_table(path, saved.text, change))

    def in_line(line: re.Match[str]) -> str:
        return _applied(line[0].encode(), (), change(json.loads(line[0]))).decode()

    return saved.encode(re.sub(r"\S[^\r\n]*", in_line, saved.text))


def _in_document(data: bytes, change: Change, *, is_eval: bool) -> bytes:
    content = Document("" if is_eval else ".json", decode(data).text).parse()[0]
    at, cases = ((), content) if isinstance(content, list) else (("cases",), content.get("cases"))
    for index, case in enumerate(cases if isinstance(cases, list) else ()):
        data = _applied(data, (*at, index), change(case))
    return _applied(data, (), change(content)) if is_eval else data


def _applied(data: bytes, at: KeyPath, steps: Iterable[Set | Rename]) -> bytes:
    for step in steps:
        if isinstance(step, Set):
            data = set_value(data, (*at, *step.place), step.value)
        else:
            data = rename_key(data, (*at, *step.place), step.new)
    return data


def _in_table(path: str, text: str, change: Change) -> str:
    """A key is renamed in the header, and a value is set in its cell."""
    table = _Table(text)
    # Every column at once, since one may be empty in each row.
    blank: JsonObject = {}
    for column in table.columns.values():
        inner = blank
        for key in column:
            inner = inner.setdefault(key, {})
    for row in csv_rows(path, text, CaseFile.model_fields, {}, [], []):
        for step in change(row.data):
            table.edit_row(row.number, step)
    for step in change(blank):
        if isinstance(step, Rename):
            table.rename(step)
    return table.edited()


class _Table:
    def __init__(self, text: str) -> None:
        self._text, self._separator = text, separator_of(text)
        self._line_starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text))]
        self._header = self._spans(header_start(text))
        self._written: dict[tuple[int, int], str] = {}
        names = (column_name(self._cell(span), CaseFile.model_fields) for span in self._header)
        self.columns = {
            index: tuple(name.removesuffix(AS_TEXT).split("."))
            for index, name in enumerate(names)
            if name and not is_note(name)
        }

    def rename(self, step: Rename) -> None:
        depth = len(step.place)
        for index, column in self.columns.items():
            if column[:depth] == step.place:
                parts = self._cell(self._header[index]).split(".")
                parts[depth - 1] = step.new + parts[depth - 1].removeprefix(column[depth - 1])
                self._written[self._header[index]] = ".".join(parts)

    def edit_row(self, line: int, step: Set | Rename) -> None:
        spans, place = self._spans(self._line_starts[line - 1]), step.place
        for index, column in self.columns.items():
            if place[: len(column)] == column and place != column and self._cell(spans[index]):
                cell = self._cell(spans[index]).encode()
                inside = replace(step, place=place[len(column) :])
                self._written[spans[index]] = _applied(cell, (), [inside]).decode()
                return
        if isinstance(step, Set):
            self._set(spans, step)

    def _set(self, spans: list[tuple[int, int]], step: Set) -> None:
        depth = len(step.place)
        below = {i: c[depth:] for i, c in self.columns.items() if c[:depth] == step.place}
        for place, _ in leaves(step.value):
            if not any(place[: len(column)] == column for column in below.values()):
                raise CannotEdit(f"it has no column `{'.'.join(map(str, step.place + place))}`")
        for index, column in below.items():
            value = dig(step.value, *column)
            cell = "" if value is None else to_text(value)
            if value is not None and (not cell or cell != cell.strip(" \t\xa0")):
                raise CannotEdit("a cell cannot hold a text that is empty or has spaces round it")
            if isinstance(value, str) and _FORMULA.match(cell):
                raise CannotEdit("a spreadsheet would take the new value for a formula")
            self._written[spans[index]] = cell

    def edited(self) -> str:
        pieces, done = [], 0
        for (start, end), cell in sorted(self._written.items()):
            written = self._text[start:end]
            indent = written[: len(written) - len(written.lstrip(" "))]
            if written.lstrip(" ")[:1] == '"' or re.search(f'["\r\n{self._separator}]', cell):
                cell = '"' + cell.replace('"', '""') + '"'
            pieces += [self._text[done:start], indent, cell]
            done = end
        return "".join(pieces) + self._text[done:]

    def _spans(self, start: int) -> list[tuple[int, int]]:
        """Of the cells in the row that starts there."""
        cell = re.compile(rf' *(?:"[^"]*")*[^\r\n{self._separator}]*')
        spans = []
        while found := cell.match(self._text, start):
            spans.append(found.span())
            if not self._text.startswith(self._separator, found.end()):
                break
            start = found.end() + 1
        return spans

    def _cell(self, span: tuple[int, int]) -> str:
        if span in self._written:
            return self._written[span]
        source = io.StringIO(self._text[slice(*span)], newline="")
        cells = next(csv.reader(source, delimiter=self._separator, skipinitialspace=True), [])
        return "".join(cells).strip(" \t\xa0")
