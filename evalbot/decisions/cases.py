"""Edits an eval's own keys and each of its cases, in whichever format they are written."""

import csv
import io
import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from evalbot.decisions.files import edited
from evalbot.documents.document import Document
from evalbot.documents.editing import CannotEdit, rename_key, set_value
from evalbot.encoding import decode
from evalbot.json_text import strict_json
from evalbot.repo.edits import Edits
from evalbot.repo.version import Version
from evalbot.spec.datasets.case_ids import Namer
from evalbot.spec.datasets.columns import Columns, keys_in, mapped, path_of
from evalbot.spec.datasets.csv_header import column_name, header_start, is_note
from evalbot.spec.datasets.csv_rows import separator_of
from evalbot.spec.datasets.reading import Dataset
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
    columns = case.spec.columns
    in_record = _by_own_names(change, columns)
    edits = edited(version, case.file, lambda data: _in_document("", data, in_record, change))
    if dataset := dataset_of(case.document):
        edits |= edited(version, dataset, lambda data: _in_dataset(dataset, data, change, columns))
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


def _by_own_names(change: Change, columns: Columns) -> Change:
    """The same change for the rows of one JSON or YAML dataset, taken in order as written."""
    namer = Namer()

    def in_record(record: JsonObject) -> Iterable[Set | Rename]:
        paths = {n: keys_in(p) for n in record if (p := path_of(n, columns)) and p != n}
        return [_moved(step, paths) for step in change(namer.named(mapped(record, columns, "", 1)))]

    return in_record


def _moved(step: Set | Rename, paths: dict[str, tuple[str, ...]]) -> Set | Rename:
    for name, path in paths.items():
        is_inside = len(step.place) > len(path) or isinstance(step, Set)
        if step.place[: len(path)] == path and is_inside:
            return replace(step, place=(name, *step.place[len(path) :]))
        if path[: len(step.place)] == step.place:
            raise _named_in_columns(name)
    return step


def _named_in_columns(name: str) -> CannotEdit:
    return CannotEdit(f"the eval's `columns` says where `{name}` goes; edit that")


def _in_dataset(path: str, data: bytes, change: Change, columns: Columns) -> bytes:
    suffix, in_record = posixpath.splitext(path.lower())[1], _by_own_names(change, columns)
    if suffix in (".json", ".yaml", ".yml"):
        return _in_document(suffix, data, in_record)
    if suffix == ".xlsx":
        rows = Dataset(path, data).rows({"columns": columns}, [], [])
        if [step for row in rows for step in change(row.data)]:
            raise CannotEdit("evalbot writes to no workbook; edit it, or save it as CSV")
        return data
    saved = decode(data)
    if suffix in (".csv", ".tsv"):
        return saved.encode(_in_table(path, saved.text, change, columns))

    def in_line(line: re.Match[str]) -> str:
        return _applied(line[0].encode(), (), in_record(strict_json(line[0]))).decode()

    return saved.encode(re.sub(r"\S[^\r\n]*", in_line, saved.text))


def _in_document(suffix: str, data: bytes, in_case: Change, in_eval: Change | None = None) -> bytes:
    content = Document(suffix, decode(data).text).parse()[0]
    at, cases = ((), content) if isinstance(content, list) else (("cases",), content.get("cases"))
    for index, case in enumerate(cases if isinstance(cases, list) else ()):
        data = _applied(data, (*at, index), in_case(case))
    return _applied(data, (), in_eval(content)) if in_eval else data


def _applied(data: bytes, at: KeyPath, steps: Iterable[Set | Rename]) -> bytes:
    for step in steps:
        if isinstance(step, Set):
            data = set_value(data, (*at, *step.place), step.value)
        else:
            data = rename_key(data, (*at, *step.place), step.new)
    return data


def _in_table(path: str, text: str, change: Change, columns: Columns) -> str:
    """A key is renamed in the header, and a value is set in its cell."""
    table = _Table(text, columns)
    # Every column at once, since one may be empty in each row.
    blank: JsonObject = {"case_id": {}}
    for column in table.columns.values():
        inner = blank
        for key in column:
            inner = inner.setdefault(key, {})
    for row in Dataset(path, text).rows({"columns": columns}, [], []):
        for step in change(row.data):
            table.edit_row(row.number, step)
    for step in change(blank):
        if isinstance(step, Rename):
            table.rename(step)
    return table.edited()


class _Table:
    def __init__(self, text: str, columns: Columns) -> None:
        self._text, self._separator, self._own = text, separator_of(text, columns), columns
        self._line_starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text))]
        self._header = self._spans(header_start(text, columns))
        self._written: dict[tuple[int, int], str] = {}
        names = (column_name(self._cell(at), CaseFile.model_fields, columns) for at in self._header)
        self.columns = {
            index: keys_in(name) for index, name in enumerate(names) if name and not is_note(name)
        }

    def rename(self, step: Rename) -> None:
        depth = len(step.place)
        for index, column in self.columns.items():
            if column[:depth] == step.place:
                name = self._cell(self._header[index])
                if path_of(name, self._own) != name:
                    raise _named_in_columns(name)
                parts = name.split(".")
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
