"""The header of a CSV file: where it is, and what its columns mean."""

import re
from collections.abc import Collection, Iterator

from evalbot.spec.datasets.columns import AS_TEXT, Columns, offer, path_of
from evalbot.values import JsonObject
from evalbot.wording import suggestion

SEPARATORS = ",;\t|"

_CASE_ID = r"case[ _-]?id"
_PATH = r"(?:inputs|trigger|steps|expected)\.[\w.:-]+"
_TWO_CELLS = rf"[^\s{SEPARATORS}] *[{SEPARATORS}]+ *[^\s{SEPARATORS}]"
_NOTE = re.compile(
    r"#.*|(remark|note|comment|owner|author|reviewer|bemerkung|kommentar|remarque)s?", re.I
)


def header_patterns(columns: Columns) -> list[str]:
    """Of a cell that only a header has, the surest first."""
    own = (r"[\s_-]+".join(map(re.escape, re.split(r"[\s_-]+", name))) for name in columns)
    return [f"{_CASE_ID}(?:{AS_TEXT})?", "|".join([*own, _PATH])]


def header_start(text: str, columns: Columns) -> int:
    """Where the first line with such a cell starts, else the first with two cells.

    Above it may be a title, or Excel's `sep=;`.
    """
    edge, padding = rf"[\r\n{SEPARATORS}]", r'[ \xa0"]*'
    cells = [f"(?:^|{edge}){padding}(?:{p}){padding}(?:{edge}|$)" for p in header_patterns(columns)]
    for pattern in (*cells, _TWO_CELLS):
        if cell := re.search(pattern, text, re.I):
            return max(text.rfind(end, 0, cell.start() + 1) for end in "\r\n") + 1
    return 0


def is_note(cell: str) -> bool:
    """Whether its column is for people alone."""
    return bool(_NOTE.fullmatch(cell))


def column_name(cell: str, keys: Collection[str], columns: Columns) -> str:
    """A key of a case may have capitals, and spaces for underscores. The user's own may not."""
    if (path := path_of(cell, columns)) != cell:
        return path or f"# {cell}"
    key, rest = re.split(r"(?=[.:]|\Z)", cell, maxsplit=1)
    usual = "case_id" if re.fullmatch(_CASE_ID, key, re.I) else re.sub("[ -]", "_", key.lower())
    return usual + rest if usual in keys else cell


def mistakes_in(header: list[str], keys: Collection[str], eval_keys: JsonObject) -> Iterator[str]:
    names = [name.removesuffix(AS_TEXT) for name in header if name and not is_note(name)]
    known = [name for name in names if name.split(".")[0] in keys]
    if unknown := [name for name in names if name not in known]:
        # Among paths, it is more likely a slip than a name of the sheet's own.
        is_slip = "." in unknown[0] or any("." in name or name == "expected" for name in known)
        hint = suggestion(unknown[0].split(".")[0].lower(), keys) if is_slip else ""
        remedy = offer(unknown, known, eval_keys)
        yield f"unknown column `{unknown[0]}`{hint}{' If not, ' if hint else '; '}{remedy}"
    for name in dict.fromkeys(known):
        if sum(f"{other}.".startswith(f"{name}.") for other in names) > 1:
            yield f"the column `{name}` is given twice, or both whole and in parts"
