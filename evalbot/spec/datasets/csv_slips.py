"""Cells that a spreadsheet or a program wrote in place of the value that was meant."""

import contextlib
import re

from evalbot.json_text import parse_json
from evalbot.values import to_json
from evalbot.wording import shorten

# Of Excel, Google Sheets and LibreOffice, with the commonest in German, French and Spanish.
_ERROR = re.compile(
    r"#(N/A|NV|N/D|GETTING_DATA|NAME\?|NOM\?|¿NOMBRE\?)|Err:5\d\d"
    r"|#¡?(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|ERROR|FIELD|BLOCKED|BUSY|CONNECT|UNKNOWN"
    r"|BEZUG|WERT|ZAHL|VALEUR|NOMBRE|VALOR)!"
)
# As pandas writes a list or a dict.
_PYTHON = re.compile(r"\[\s*'.*'\s*\]|\[?\{\s*'[^']*':.*\}\]?", re.S)
_JSON_TEXTS = re.compile(r'\[\s*".*"\s*\]', re.S)


def in_column(cells: list[tuple[int, str]], is_sought: bool) -> list[tuple[int, str]]:
    """Lines and messages, for a column that is not JSON. A check searches for a sought one."""
    errors = [(number, cell) for number, cell in cells if _ERROR.fullmatch(cell)]
    found = [(number, f"`{cell}` is a spreadsheet's error; mend it") for number, cell in errors]
    # Among other texts, a list may be a question about code.
    if is_sought or all(cell[0] in "[{" for _, cell in cells):
        found += [(n, _written_by_python(cell)) for n, cell in cells if _PYTHON.fullmatch(cell)][:1]
    if is_sought:
        lists = [(number, cell) for number, cell in cells if _JSON_TEXTS.fullmatch(cell)]
        remedy = "make a list of every cell in its column"
        found += [(n, f"`{shorten(cell, 40)}` is read as text; {remedy}") for n, cell in lists[:1]]
    return found


def _written_by_python(cell: str) -> str:
    meant = "it as JSON"
    with contextlib.suppress(ValueError):
        meant = shorten(to_json(parse_json(cell.replace("'", '"'))), 120)
    return f"`{shorten(cell, 40)}` is Python, and is read as text; write {meant}"
