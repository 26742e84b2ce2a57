"""The tests in a CSV file: a column is a variable, unless it starts with `__`."""

import csv
import difflib
import io
import re

from evalbot.commands.init.promptfoo.entry import Entry, Unconvertible
from evalbot.errors import Problem
from evalbot.spec.datasets.rows import Row
from evalbot.values import JsonObject

# A cell that starts with no type is a text to be equal to, so those that are refused count too.
_TYPES = (
    "answer-relevance|bleu|classifier|i?contains(?:-all|-any)?|(?:contains|is)-(?:html|json|sql|xml)"
    "|context-(?:faithfulness|recall|relevance)|conversation-relevance|cost|equals|factuality"
    "|finish-reason|g-eval|gleu|guardrails|is-refusal|is-valid-[a-z-]+-call|javascript|latency"
    "|levenshtein|llm-rubric|meteor|model-graded-(?:closedqa|factuality)|moderation"
    "|perplexity(?:-score)?|pi|python|regex|rouge-n|ruby|similar|starts-with|trace-[a-z-]+"
    "|webhook|word-count"
)
_ASSERTION = re.compile(rf"(not-)?({_TYPES})(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.S)
_OLD_NAMES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_WITH_THRESHOLD = re.compile("similar|cost|latency|levenshtein|answer-relevance|context-.*")


def csv_tests(entry: Entry, path: str) -> list[Entry]:
    text = entry.text_in(path)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    tests, line = [], 1
    try:
        header = [name.strip() for name in next(reader, [])]
        if len(header) == 1 and re.search("[;\t]", header[0]):
            raise csv.Error("promptfoo's cells are separated by commas")
        if odd := next(filter(_is_misspelt, header), None):
            why = f"the column `{odd}` is not read; assertions go under `__expected`"
            raise Unconvertible(Problem(path, line, why))
        line = reader.line_num + 1
        for cells in reader:
            if any(cell.strip().startswith("__expected") for cell in cells):
                raise csv.Error("this looks like the header, which has to be the first line")
            if any(map(str.strip, cells)):
                if len(cells) != len(header):
                    raise csv.Error(f"the header has {len(header)} cells, and this {len(cells)}")
                row = Row(path, line, _test(dict(zip(header, cells, strict=True))))
                tests.append(Entry(entry.source, row, row.data))
            line = reader.line_num + 1
    except csv.Error as error:
        raise Unconvertible(Problem(path, line, f"not valid CSV: {error}")) from None
    if not tests:
        raise Unconvertible(Problem(path, 1, "has no rows below its header"))
    return tests


def _is_misspelt(column: str) -> bool:
    """promptfoo takes it for a variable, and its tests pass with nothing checked."""
    stem = column.lower().strip("_0123456789 ")
    is_close = difflib.SequenceMatcher(None, stem, "expected").ratio() >= 0.8
    return column.startswith("_") and is_close and not column.startswith("__expected")


def _test(cells: dict[str, str]) -> JsonObject:
    test: JsonObject = {"vars": {}, "assert": [], "options": {}}
    for name, cell in cells.items():
        if not name.startswith("__"):
            test["vars"][name] = cell
        elif not cell.strip() or name == "__metric" or name.startswith("__metadata"):
            continue
        elif name.startswith("__expected"):
            test["assert"].append(_assertion(cell.strip()) | {"metric": cells.get("__metric")})
        elif name in ("__prefix", "__suffix"):
            test["options"][name[2:]] = cell
        elif name.startswith("__config:"):
            test["__config"] = cell
        else:
            test[name[2:]] = cell
    return test


def _assertion(cell: str) -> JsonObject:
    start, colon, rest = cell.partition(":")
    if colon and start in _OLD_NAMES:
        return {"type": _OLD_NAMES[start], "value": rest.strip()}
    if script := re.fullmatch(r"file://.+\.(py|[cm]?[jt]s)(:\w+)?", cell):
        return {"type": "python" if script[1] == "py" else "javascript", "value": cell}
    if not (found := _ASSERTION.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    negation, kind, threshold, value = found.groups()
    assertion = {"type": (negation or "") + kind, "value": value and value.strip()}
    if _WITH_THRESHOLD.fullmatch(kind):
        assertion["threshold"] = threshold or (0.8 if kind == "similar" else 0.75)
    return assertion
