"""The header of a CSV file: where it is, and what its columns mean."""

import re
from collections.abc import Collection, Iterator

from evalbot.wording import suggestion

AS_TEXT = ":text"
SEPARATORS = ",;\t|"

_CASE_ID = r"case[ _-]?id"
_CASE_ID_CELL = re.compile(
    rf'(?:^|[\r\n{SEPARATORS}])[ \xa0"]*{_CASE_ID}(?:{AS_TEXT})?[ \xa0"]*(?:[\r\n{SEPARATORS}]|$)',
    re.I,
)
_NOTE = re.compile(
    r"#.*|(remark|note|comment|owner|author|reviewer|bemerkung|kommentar|remarque)s?", re.I
)


def header_start(text: str) -> int:
    """Where the first line with a cell `case_id` starts.

    Above it may be a title, or Excel's `sep=;`.
    """
    if not (cell := _CASE_ID_CELL.search(text)):
        return 0
    return max(text.rfind(end, 0, cell.start() + 1) for end in "\r\n") + 1


def is_note(cell: str) -> bool:
    """Whether its column is for people alone."""
    return bool(_NOTE.fullmatch(cell))


def column_name(cell: str, keys: Collection[str]) -> str:
    """A key of a case may have capitals, and spaces for underscores. The user's own may not."""
    key, rest = re.split(r"(?=[.:]|\Z)", cell, maxsplit=1)
    usual = "case_id" if re.fullmatch(_CASE_ID, key, re.I) else re.sub("[ -]", "_", key.lower())
    return usual + rest if usual in keys else cell


def mistakes_in(header: list[str], keys: Collection[str]) -> Iterator[str]:
    names = [name.removesuffix(AS_TEXT) for name in header if name and not is_note(name)]
    if "case_id" not in names:
        near = next((f", not `{n}`" for n in names if suggestion(n.lower(), ["case_id"])), "")
        yield f"there is no header with a column `case_id`{near}"
        return
    for name in names:
        if (key := name.split(".")[0]) not in keys:
            rule = f"a column is a path such as `inputs.{name.rpartition('.')[2]}`"
            hint = suggestion(key.lower(), keys) or f", or a note such as `# {name}`"
            yield f"unknown column `{name}`: {rule}{hint}"
        elif sum(f"{other}.".startswith(f"{name}.") for other in names) > 1:
            yield f"the column `{name}` is given twice, or both whole and in parts"
