"""An Excel workbook as the lines of cells that its CSV export would have."""

import io
import re
import warnings
import zipfile
from datetime import date, datetime, time
from typing import Any

from evalbot.errors import InvalidFiles, Problem
from evalbot.limits import LARGEST_TEXT_MIB
from evalbot.spec.datasets.columns import Columns
from evalbot.spec.datasets.csv_header import header_patterns
from evalbot.spec.datasets.csv_rows import SPACES, Line

_Sheet = dict[tuple[int, int], str]
_LITERAL = re.compile(r'"[^"]*"|\\.')


def workbook_lines(file: str, data: bytes, columns: Columns) -> tuple[list[Line], list[Line]]:
    """Those above the header, and those from it on, of the one sheet that has cases."""
    sheets = {name: _lines(cells) for name, cells in _sheets(file, data).items() if cells}
    starts = {name: _header_index(lines, columns) for name, lines in sheets.items()}
    with_cases = [name for name, start in starts.items() if start is not None]
    if len(with_cases) > 1:
        names = " and ".join(f"`{name}`" for name in with_cases[:2])
        message = f"the sheets {names} both hold cases; hide one, or give each a file of its own"
        raise InvalidFiles([Problem(file, 1, message)])
    if not sheets:
        return [], []
    name = with_cases[0] if with_cases else max(sheets, key=lambda name: len(sheets[name]))
    lines, start = sheets[name], starts[name]
    if start is None:
        start = next((i for i, (_, row) in enumerate(lines) if sum(map(bool, row)) > 1), 0)
    return lines[:start], lines[start:]


def _header_index(lines: list[Line], columns: Columns) -> int | None:
    for pattern in header_patterns(columns):
        is_header = re.compile(pattern, re.I).fullmatch
        for index, (_, cells) in enumerate(lines):
            if any(map(is_header, cells)):
                return index
    return None


def _lines(cells: _Sheet) -> list[Line]:
    used = sorted({column for _, column in cells})
    rows = sorted({row for row, _ in cells})
    return [(row, [cells.get((row, column), "") for column in used]) for row in rows]


def _sheets(file: str, data: bytes) -> dict[str, _Sheet]:
    """The cells that hold something, of each sheet that is not hidden."""
    values, written = _workbooks(file, data)
    sheets = {}
    for sheet in (sheet for sheet in values.worksheets if sheet.sheet_state == "visible"):
        cells: _Sheet = {}
        # `iter_rows` would make a million rows for one that has only a colour.
        for at, cell in sheet._cells.items():
            if text := _text(cell.value, _format_of(file, cell)).strip(SPACES):
                cells[at] = text
            elif cell.data_type == "n" and written[sheet.title].cell(*at).data_type == "f":
                message = f"the formula in {cell.coordinate} has no value; save the file in Excel"
                raise InvalidFiles([Problem(file, cell.row, message)])
        for merged in sheet.merged_cells.ranges:
            if text := cells.get((merged.min_row, merged.min_col), ""):
                rows = range(merged.min_row, merged.max_row + 1)
                cells |= {(row, merged.min_col): text for row in rows}
        sheets[sheet.title] = cells
    return sheets


def _format_of(file: str, cell: Any) -> str:
    try:
        return str(cell.number_format)
    except IndexError:
        message = f"the format of {cell.coordinate} is missing; save the file in Excel"
        raise InvalidFiles([Problem(file, cell.row, message)]) from None


def _workbooks(file: str, data: bytes) -> list[Any]:
    """With the values of its formulas, and with the formulas."""
    from openpyxl import load_workbook

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if unpacked <= LARGEST_TEXT_MIB * 2**20:
            with warnings.catch_warnings(action="ignore"):
                return [load_workbook(io.BytesIO(data), data_only=only) for only in (True, False)]
        message = f"unpacks to more than {LARGEST_TEXT_MIB} MiB"
    except Exception:  # openpyxl raises whatever it meets.
        message = "not a workbook that can be read; save it as .xlsx, without a password"
    raise InvalidFiles([Problem(file, 1, message)])


def _text(value: object, number_format: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float() if re.fullmatch("00+", number_format) and value == int(value):
            return str(int(value)).zfill(len(number_format))
        case int() | float() if "%" in _LITERAL.sub("", number_format):
            # Excel keeps 0.15 where 15% was typed.
            return f"{value * 100:.15g}%"
        case float():
            # Excel shows 15 digits, and keeps 0.30000000000000004.
            return f"{value:.15g}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
    # How the format writes a carriage return.
    return re.sub(r"(_x000D_|\r)\n", "\n", str(value))
