"""A grid for a terminal, and for a comment."""

import shutil
from collections.abc import Sequence

from evalbot.report import grid, tables
from evalbot.report.markdown_text import Markdown, cell, prose
from evalbot.report.text import one_line
from evalbot.results import INTERRUPTED, GridReport
from evalbot.values import to_text
from evalbot.wording import shorten

MOST_ROWS = 20
_LONGEST_KEY = 36


def grid_terminal(report: GridReport) -> str:
    found, names = grid.rows(report), [column.name for column in report.columns]
    keys = [shorten(_name(row, found), _LONGEST_KEY) for row in found[:MOST_ROWS]]
    room = shutil.get_terminal_size((120, 24)).columns - max(map(len, keys), default=0)
    width = max(room // len(names) - 2, 16)
    cases = [["case", *names]]
    for key, row in zip(keys, found, strict=False):
        cases.append([key, *(grid.in_brief(one, width) for one in row.cells)])
    more = f"; the first {MOST_ROWS} are above" if found[MOST_ROWS:] else ""
    figures = [["", *names]]
    for name, line in grid.figures(report):
        figures.append([name, *(f"{figure.value} {figure.remark}".strip() for figure in line)])
    # An interrupted run is not stored.
    page = "`--html FILE`" if INTERRUPTED in (report.error, *report.warnings) else "`evalbot view`"
    return tables.page(
        [*tables.table(cases), grid.counts(found) + more] if found else [],
        tables.table(figures),
        tables.warned(grid.notes(report)),
        [one_line(f"{grid.headline(report).text}."), grid.KEY],
        [f"{page} shows every output, with its checks and its trace."],
    )


def _name(row: grid.Row, found: list[grid.Row]) -> str:
    if (row.first.case or "").startswith("row-") and row.first.input:
        # A name that was derived says nothing.
        return one_line(to_text(grid.given(row.first.input)))
    is_one_eval = all(other.first.id == row.first.id for other in found)
    return row.first.case if is_one_eval and row.first.case else row.first.key


def grid_comment(report: GridReport) -> Markdown:
    found, names = grid.rows(report), [cell(shorten(c.name, 80)) for c in report.columns]
    figures = [
        [cell(shorten(name, 80)), *map(_figure, line)] for name, line in grid.figures(report)
    ]
    parts = [f"**{prose(grid.headline(report).text)}.**", _table(["", *names], figures), grid.KEY]
    parts += (f"- {prose(note)}" for note in list(grid.notes(report))[:10])
    if differing := [row for row in found if row.standing != "all pass"][:MOST_ROWS]:
        # So that many columns still fit in a comment.
        width = min(120, 400 // len(names))
        cases = [
            [
                cell(shorten(_name(row, found), 80)),
                *(cell(grid.in_brief(c, width)) for c in row.cells),
            ]
            for row in differing
        ]
        table = _table(["case", *names], cases)
        parts.append(f"<details><summary>{grid.counts(found)}</summary>\n\n{table}\n\n</details>")
    return Markdown("\n\n".join(parts))


def _figure(figure: grid.Figure) -> str:
    remark = (
        figure.remark if figure.tone == "neutral" or not figure.remark else f"**{figure.remark}**"
    )
    return f"{figure.value and cell(figure.value)} {remark}".strip()


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
