"""`--csv`: a line for each case, with each column of a grid beside the others."""

import csv
import io
import re
from statistics import fmean

from evalbot.encoding import MARK
from evalbot.report.grid import fault, passes, said
from evalbot.report.text import printable
from evalbot.results import EvalResult, GridReport, Report
from evalbot.results.figures import averages
from evalbot.values import Json, JsonObject, is_number, to_text

# What Excel, Sheets or LibreOffice would start to calculate, also in its full-width form.
_FORMULA = re.compile(r"\s*[-=+@\uff1d\uff0b\uff0d\uff20]|\t")


def spreadsheet(report: Report) -> str:
    """With a byte-order mark, without which Excel does not take it for UTF-8."""
    sides = [("", report)]
    if isinstance(report, GridReport):
        sides = [(f"{c.name}: ", run) for c, run in zip(report.columns, report.runs, strict=True)]
    rows = {result.key: _about(result) for result in report.evals}
    header = dict.fromkeys(["eval", "case", *(name for row in rows.values() for name in row)])
    for prefix, run in sides:
        for result in run.evals:
            own = {prefix + name: value for name, value in _how_it_went(result).items()}
            rows[result.key] |= own
            header |= dict.fromkeys(own)
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, header))
    writer.writerows([_cell(row.get(name)) for name in header] for row in rows.values())
    return MARK + text.getvalue()


def _about(result: EvalResult) -> JsonObject:
    row: JsonObject = {"eval": result.id, "case": result.case}
    given = result.input if isinstance(result.input, dict) else {"input": result.input}
    for root, part in given.items():
        if isinstance(part, dict):
            row |= {f"{root}.{name}": value for name, value in part.items()}
        elif part is not None:
            row[root] = part
    return row


def _how_it_went(result: EvalResult) -> JsonObject:
    samples, counts = result.counted, passes(result)
    row: JsonObject = {"outcome": result.outcome}
    row |= {"verdict": result.verdict} if result.verdict else {}
    row |= {"passed": counts.passed, "samples": counts.taken, "output": said(result.output)}
    row["why"] = fault(result)
    for name in ("cost_usd", "tokens", "seconds"):
        values = [getattr(sample.usage, name) for sample in samples]
        row[name] = round(fmean(values), 8) if values and None not in values else None
    for name, score in averages(score for sample in samples for score in sample.scores).items():
        row[f"score {name}"] = ", ".join(score.categories) if score.mean is None else score.mean
    return row


def _cell(value: Json) -> Json:
    if is_number(value):
        return value
    text = "" if value is None else printable(to_text(value).replace("\r\n", "\n"))
    return f"'{text}" if _FORMULA.match(text) else text
