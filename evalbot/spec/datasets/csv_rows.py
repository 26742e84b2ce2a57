"""A CSV file or a sheet as rows. A column is a dotted path, and has one type."""

import ast
import csv
import io
import re
from collections.abc import Callable, Collection, Iterator

from evalbot.errors import InvalidFiles, Problem
from evalbot.json_text import TooDeep, parse_json, read_json
from evalbot.spec.datasets import csv_slips
from evalbot.spec.datasets.columns import AS_TEXT, Columns
from evalbot.spec.datasets.csv_header import (
    SEPARATORS,
    column_name,
    header_start,
    is_note,
    mistakes_in,
)
from evalbot.spec.datasets.references import FROM
from evalbot.spec.datasets.rows import Row
from evalbot.values import Json, JsonObject, leaves
from evalbot.wording import plural, shorten

# At most 15 digits before the point: longer ones are ids, which JavaScript would round.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE](-[0-9]{2}|\+0[0-9]))?")
# Among them `1.2E+11`, which is what a spreadsheet makes of a long id.
_LOCAL_NUMBER = re.compile(
    r"[-\u2212]?([0-9]+,[0-9]+|[0-9]{1,3}([,.'\s][0-9]{3})+([.,][0-9]+)?"
    r"|[0-9](\.[0-9]+)?[eE][-+][0-9]+)|\u2212[0-9.]+|[\uff10-\uff19][\uff0e\uff10-\uff19]*"
)
# As accountants write a negative number.
_DEBIT = re.compile(r"\([0-9]+(\.[0-9]+)?\)|[0-9]+(\.[0-9]+)?-")
_BOOLEANS = {"true": True, "false": False}
_ALWAYS_TEXT = ("case_id", "description", "now", "start", "task_path", "check", "check.command")
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|(sum|summe|gesamt|gesamtergebnis|average):?", re.I)
SPACES = " \t\xa0"
Line = tuple[int, list[str]]


def sheet_rows(
    file: str,
    titles: list[Line],
    lines: list[Line],
    keys: Collection[str],
    defaults: JsonObject,
    problems: list[Problem],
    slips: list[Problem],
) -> Iterator[Row]:
    """Reads the cases in `lines`, of which the first is the header.

    `keys` are those of a case. An empty cell leaves the eval's own value, from `defaults`.
    """
    if not lines:
        return
    (header_line, written_header), *body = lines
    for number, cells in titles:
        # Sorting a sheet can move its header down.
        if sum(map(bool, cells)) >= (3 if sum(map(bool, written_header)) > 2 else 2):
            message = f"looks like a case, but stands above the header on line {header_line}"
            raise InvalidFiles([Problem(file, number, message)])
    header = [column_name(cell, keys, defaults.get("columns") or {}) for cell in written_header]
    if mistakes := list(mistakes_in(header, keys, defaults)):
        raise InvalidFiles(Problem(file, header_line, mistake) for mistake in mistakes)
    notes = tuple(filter(is_note, header))
    body = [line for line in body if _fits_header(file, line, written_header, problems)]
    body = [line for line in body if not _is_of_totals(file, line, header, slips)]
    sought = {
        name
        for place, name in leaves(defaults.get("expect"))
        if FROM in place[2:] and isinstance(name, str) and str(place[1]).startswith("contains")
    }
    columns = [
        (index, name.removesuffix(AS_TEXT), _reader(file, name, index, body, name in sought, slips))
        for index, name in enumerate(header)
        if name and name not in notes
    ]
    for number, cells in body:
        data: JsonObject = {}
        written = {}
        for index, name, read in columns:
            path, cell = name.split("."), cells[index] if index < len(cells) else ""
            if cell:
                written[name] = cell
                _put(data, path, read(cell))
            elif name == "case_id":
                problems.append(Problem(file, number, "`case_id` is empty, unlike in other rows"))
            elif path[1:] and path[0] not in ("expected", "check") and not _has(defaults, path):
                _put(data, path, "" if read is str else None)
        yield Row(file, number, data, written, header_line, notes)


def separator_of(text: str, columns: Columns) -> str:
    """The one that the header has most often."""
    header = re.search(r"[^\r\n]+", text[header_start(text, columns) :])
    return max(SEPARATORS, key=header[0].count) if header else ","


def csv_lines(file: str, text: str, columns: Columns) -> tuple[list[Line], list[Line]]:
    """Those above the header, and those from it on that are not empty."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    split, separator = header_start(text, columns), separator_of(text, columns)
    titles = [
        (number, [cell.strip() for cell in next(csv.reader([title], delimiter=separator))])
        for number, title in enumerate(io.StringIO(text[:split], newline=""), 1)
    ]
    return titles, _cells(file, text[split:], separator, len(titles))


def _cells(file: str, text: str, separator: str, lines_above: int) -> list[Line]:
    source = io.StringIO(text, newline="")
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    lines, start = [], lines_above + 1
    try:
        for cells in reader:
            if any(trimmed := [cell.strip(SPACES) for cell in cells]):
                lines.append((start, trimmed))
            start = lines_above + reader.line_num + 1
    except csv.Error as error:
        remedy = 'put the cell in quotes, and write each quote inside it as ""'
        raise InvalidFiles([Problem(file, start, f"not valid CSV: {error}; {remedy}")]) from None
    return lines


def _fits_header(file: str, line: Line, header: list[str], problems: list[Problem]) -> bool:
    number, cells = line
    named = max(index for index, name in enumerate(header) if name and not is_note(name)) + 1
    if stray := [c for i, c in enumerate(cells) if c and not (header[i:] and header[i])]:
        message = f"`{shorten(stray[0], 40)}` is under no column; quote cells that hold a separator"
    elif cells == ["```"]:
        message = "remove the Markdown fence round it"
    elif len(cells) < named:
        message = f"has {plural(len(cells), 'cell')}, and the header has {named}"
    elif cells[:named] == header[:named]:
        message = "the header is here a second time"
    else:
        return True
    problems.append(Problem(file, number, message))
    return False


def _is_of_totals(file: str, line: Line, header: list[str], slips: list[Problem]) -> bool:
    """A case may be named `total` too. That one has words, or a value in every column."""
    number, all_cells = line
    label = next(cell for cell in all_cells if cell)
    if not _TOTAL.fullmatch(label):
        return False
    cells = {n: cell for n, cell in zip(header, all_cells, strict=False) if n and not is_note(n)}
    if cells.get("case_id", "") not in ("", label):
        return False
    has_words = any(re.search(r"[^\W\d]{2}", cell) for cell in cells.values() if cell != label)
    if has_words or (label.islower() and all(cells.values())):
        return False
    message = f"`{label}` looks like a row of totals; delete it, or give it another `case_id`"
    slips.append(Problem(file, number, message))
    return True


def _reader(
    file: str, name: str, index: int, body: list[Line], is_sought: bool, slips: list[Problem]
) -> Callable[[str], Json]:
    """Chosen for the whole column, so that `10001` beside `02134` stays text."""
    cells = [(number, row[index]) for number, row in body if row[index]]
    if name in _ALWAYS_TEXT or name.endswith(AS_TEXT) or not cells:
        return str
    odd = [(number, cell) for number, cell in cells if not _PLAIN_NUMBER.fullmatch(cell)]
    not_json = [(n, cell) for n, cell in cells if not _is_json_container(file, n, cell)]
    if not odd or not not_json:
        return _json
    if all(_python_texts(cell) is not None for _, cell in cells):
        return _python_texts
    or_as_text = f"or name the column `{name}{AS_TEXT}`"
    strays = csv_slips.in_column(cells, is_sought)
    slips += (Problem(file, number, f"{message}, {or_as_text}") for number, message in strays)
    if 2 * sum(cell.lower() in _BOOLEANS for _, cell in cells) > len(cells):
        return lambda cell: _BOOLEANS.get(cell.lower(), cell)
    is_mostly_json = 2 * len(not_json) <= len(cells)
    if is_mostly_json and not strays and all(cell[0] in "[{" for _, cell in not_json):
        number, cell = not_json[0]
        message = f"`{shorten(cell, 40)}` is not JSON, unlike the rest of its column"
        slips.append(Problem(file, number, f"{message}; mend it, {or_as_text}"))
    if all(_LOCAL_NUMBER.fullmatch(cell) for _, cell in odd):
        number, cell = odd[0]
        remedy = f"write numbers like 1234.5, {or_as_text}"
        raise InvalidFiles([Problem(file, number, f"`{cell}` may be a number or text; {remedy}")])
    if len(odd) < len(cells) and all(_DEBIT.fullmatch(cell) for _, cell in odd):
        number, cell = odd[0]
        remedy = f"write -{cell.strip('()-')}, {or_as_text}"
        slips.append(Problem(file, number, f"`{cell}` may be a negative number or text; {remedy}"))
    are_codes = any(cell.isdecimal() for _, cell in odd)
    return str if are_codes or 2 * len(odd) >= len(cells) else _number_or_text


def _json(cell: str) -> Json:
    return read_json(cell)[0]


def _python_texts(cell: str) -> Json:
    """A list of texts exactly as pandas and Ragas write one, else None."""
    try:
        value = ast.literal_eval(cell) if cell.startswith(("['", '["', "[]")) else None
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
    is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
    # NumPy writes `['a' 'b']`, which Python takes for one text.
    return value if is_texts and repr(value) == cell else None


def _number_or_text(cell: str) -> Json:
    """One `n/a` does not make text of the numbers round it."""
    return _json(cell) if _PLAIN_NUMBER.fullmatch(cell) else cell


def _is_json_container(file: str, number: int, cell: str) -> bool:
    try:
        return cell[0] in "[{" and isinstance(parse_json(cell), dict | list)
    except TooDeep as error:
        raise InvalidFiles([Problem(file, number, f"a cell is {error}")]) from None
    except ValueError:
        return False


def _put(data: JsonObject, path: list[str], value: Json) -> None:
    for key in path[:-1]:
        data = data.setdefault(key, {})
    data[path[-1]] = value


def _has(data: Json, path: list[str]) -> bool:
    return not path or (
        isinstance(data, dict) and path[0] in data and _has(data[path[0]], path[1:])
    )
