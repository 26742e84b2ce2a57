"""A dataset's file as rows, whatever its format and its names for its columns."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from evalbot.documents.document import Document
from evalbot.errors import InvalidFiles, Problem
from evalbot.repo.large_files import pointed_at
from evalbot.repo.version import decoded
from evalbot.spec.checks import KEYS
from evalbot.spec.datasets.case_ids import Namer
from evalbot.spec.datasets.columns import mapped, offer
from evalbot.spec.datasets.rows import Row, json_rows, jsonl_rows, yaml_rows
from evalbot.spec.evals import CaseFile
from evalbot.spec.validation import require_shallow
from evalbot.values import JsonObject

SHEETS = (".csv", ".tsv", ".xlsx")
_STARTS_A_LIST = re.compile(r"(?:\s|#.*|---)*+[-\[]")
# Other tools' files have these too.
_COMMON_KEYS = {"case_id", "description", "expected"}


class Dataset(Struct, frozen=True):
    file: str
    content: str | bytes

    @classmethod
    def of(cls, file: str, data: bytes) -> "Dataset":
        is_workbook = file.lower().endswith(".xlsx") and not pointed_at(data)
        return cls(file, data if is_workbook else decoded(data, file))

    def rows(self, keys: JsonObject, problems: list[Problem], slips: list[Problem]) -> list[Row]:
        """`keys` are the eval's own."""
        file, content, columns = self.file, self.content, keys.get("columns") or {}
        suffix = posixpath.splitext(file.lower())[1]
        if isinstance(content, str) and suffix not in SHEETS:
            return as_cases(_records(file, suffix, content, problems, slips), keys)
        from evalbot.spec.datasets.csv_rows import csv_lines, sheet_rows
        from evalbot.spec.datasets.workbooks import workbook_lines

        if isinstance(content, bytes):
            lines = workbook_lines(file, content, columns)
        else:
            lines = csv_lines(file, content, columns)
        return _named(sheet_rows(file, *lines, CaseFile.model_fields, keys, problems, slips))


def _records(
    file: str, suffix: str, text: str, problems: list[Problem], slips: list[Problem]
) -> Iterator[Row]:
    match suffix:
        case ".jsonl" | ".ndjson":
            return jsonl_rows(file, text, problems)
        case ".json":
            return json_rows(file, text)
        case ".yaml" | ".yml":
            return yaml_rows(file, text, problems, slips)
    message = "a dataset is a .jsonl, .json, .yaml, .csv or .xlsx file"
    raise InvalidFiles([Problem(file, 1, message)])


def as_cases(records: Iterable[Row], keys: JsonObject) -> list[Row]:
    """Rows of JSON or YAML, each with a case's keys and a name."""
    rows = list(records)
    if columns := keys.get("columns"):
        rows = [replace(r, data=mapped(r.data, columns, r.file, r.number)) for r in rows]
    names = {name: row for row in rows[::-1] if isinstance(row.data, dict) for name in row.data}
    known = names.keys() & CaseFile.model_fields.keys()
    unknown = [name for name in names if name not in known]
    # Among a case's own keys, an unknown one is a slip, which validation names.
    if unknown and (columns or (known <= _COMMON_KEYS and "case_id" not in known)):
        message = f"unknown column `{unknown[0]}`; {offer(unknown, known, keys)}"
        raise InvalidFiles([names[unknown[0]].problem([], message)])
    return _named(rows)


def _named(rows: Iterable[Row]) -> list[Row]:
    namer, named = Namer(), []
    for row in rows:
        if row.data is None:
            raise InvalidFiles([row.problem([], "this case is empty; fill it in, or delete it")])
        if isinstance(row.data, dict) and "case_id" not in row.data:
            require_shallow(row.data, row)
            row = replace(row, data=namer.named(row.data))
        named.append(row)
    return named


def holds_cases(document: Document) -> bool:
    """Whether a YAML file among the evals is a dataset, and not an eval written as a list."""
    if not _STARTS_A_LIST.match(document.text):
        return False
    content = document.read().content
    first = content[0] if isinstance(content, list) and content else None
    if not isinstance(first, dict) or first.keys() & {"step", "scope"}:
        return False
    return not first.keys() <= {*KEYS, "path", "name", "not"}
