import csv
import io
import json
from datetime import datetime

import pytest
import yaml
from openpyxl import Workbook

from tests.support.repos import settings

ECHO = {"steps": {"s": {"kind": "tool", "tool": "echo", "with": {"all": "{{ inputs }}"}}}}
EVAL = """step: s
cases: {}
stubs: {{echo: {{returns: {{city: Oslo}}}}}}
expect: [{{path: city, equals: {{$from: expected.city}}}}]
"""
RAGAS = [
    {"user_input": "Norway?", "retrieved_contexts": ["a", "it's"], "reference": "Oslo"},
    {"user_input": "Peru?", "retrieved_contexts": [], "reference": "Lima"},
]
COLUMNS = "columns: {user_input: inputs.q, retrieved_contexts: null, reference: expected.city}"


def workbook(*sheets, change=None):
    book = Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    if change:
        change(book.worksheets[0])
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def saved_as(name, records):
    table = [list(records[0]), *([str(cell) for cell in row.values()] for row in records)]
    if name.endswith(".xlsx"):
        return workbook([["Read me"]], [["Our questions"], [], *table])
    if name.endswith(".csv"):
        csv.writer(text := io.StringIO()).writerows([["Our questions"], *table])
        return text.getvalue().encode()
    if name.endswith(".jsonl"):
        return "".join(json.dumps(record) + "\n" for record in records).encode()
    return (json.dumps if name.endswith(".json") else yaml.safe_dump)(records).encode()


def written(repo, name, data, columns=""):
    files = {"evalbot.yaml": settings(), "workflows/w.yaml": ECHO, name: data}
    return repo.write(files | {"evals/w/e.yaml": (EVAL.format(name) + columns).encode()})


def inputs_of(ran):
    return [result["calls"][0]["args"]["all"] for result in ran.json["evals"]]


def ids_of(ran):
    return [result["case"] for result in ran.json["evals"]]


FORMATS = ["d.csv", "d.xlsx", "d.json", "d.jsonl", "d.yaml", "evals/w/rows.yaml"]


@pytest.mark.parametrize("name", FORMATS)
def test_the_mapping_that_the_error_offers_can_be_pasted(repo, name):
    data = saved_as(name, RAGAS)
    [problem] = written(repo, name, data).run().json["problems"]
    offered = problem["message"][problem["message"].index("columns: {") :]
    ran = written(repo, name, data, offered).run()
    assert inputs_of(ran) == [{k: v for k, v in row.items() if k != "reference"} for row in RAGAS]
    assert [result["outcome"] for result in ran.json["evals"]] == ["passed", "failed"]
    # Users' `ignore` answers name them, so they never change.
    assert ids_of(ran) == ["row-81a93f28", "row-1e602b9b"]


def test_a_row_keeps_its_name_as_others_come_and_its_answer_changes(repo):
    before = ids_of(written(repo, "d.csv", b"inputs.q,expected.city\n1.50,a\n2,b\n").run())
    text = b"expected.city,inputs.q,inputs.new\nx,007,y\nc,2,\na,1.50,\nd,2,\n"
    after = ids_of(written(repo, "d.csv", text).run())
    assert after[1:] == [before[1], before[0], f"{before[1]}-2"]


@pytest.mark.parametrize("name", FORMATS)
def test_update_writes_into_the_column_of_the_file(repo, name):
    written(repo, name, saved_as(name, RAGAS), COLUMNS).commit()
    updated = repo.evalbot("update")
    if name.endswith(".xlsx"):
        assert "writes to no workbook" in updated.out
    else:
        wanted = saved_as(name, RAGAS).replace(b"Lima", b"Oslo")
        assert (repo.root / name).read_bytes() == wanted, updated.out


def test_cells_are_read_as_the_sheet_shows_them(repo):
    def change(sheet):
        sheet["A2"].number_format = "00000"
        sheet.merge_cells("E2:E3")
        sheet["A1048576"].number_format = "0.0"

    header = ["inputs.zip", "inputs.day", "inputs.n", "inputs.ok", "expected.city"]
    rows = [[2134, datetime(2026, 3, 1), 0.1 + 0.2, True, "Oslo"], [10001, "soon", 2.0, False]]
    ran = written(repo, "d.xlsx", workbook([header, *rows], change=change)).run()
    assert (ran.code, inputs_of(ran)) == (
        0,
        [
            {"zip": "02134", "day": "2026-03-01", "n": 0.3, "ok": True},
            {"zip": "10001", "day": "soon", "n": 2, "ok": False},
        ],
    )


def test_a_percentage_is_read_as_it_was_typed(repo):
    def change(sheet):
        for cell, shown in zip(sheet[2][:3], ["0%", "0.00%", '0"%"'], strict=True):
            cell.number_format = shown

    rows = [["inputs.a", "inputs.b", "inputs.c", "expected.city"], [0.07, 0.155, 5, "Oslo"]]
    ran = written(repo, "d.xlsx", workbook(rows, change=change)).run()
    assert inputs_of(ran) == [{"a": "7%", "b": "15.5%", "c": 5}]


HEADER = ["inputs.q", "expected.city"]


def lose_a_format(sheet):
    sheet["A2"].number_format = "0%"
    sheet["A2"]._style.numFmtId = 999


@pytest.mark.parametrize(
    ("name", "data", "columns", "line", "says"),
    [
        ("d.xlsx", workbook([HEADER, ["a\nb", "x"], ["#REF!", "x"]]), "", 3, "spreadsheet's error"),
        ("d.xlsx", workbook([HEADER, ["=1+1", "x"]]), "", 2, "formula in A2 has no value"),
        ("d.xlsx", workbook([HEADER, ["a", "x"]], [HEADER, ["b", "y"]]), "", 1, "both hold cases"),
        ("d.xlsx", workbook([]), "", 1, "has no cases"),
        ("d.xlsx", workbook([HEADER, [1, "x"]], change=lose_a_format), "", 2, "format of A2"),
        ("d.xlsx", b"PK", "", 1, "not a workbook"),
        ("d.yaml", b"a: 1\n", "", 1, "must be a list"),
        ("d.yaml", b"- expected: {city: a}\n- expected: {town: b}\n", "", 2, "no `expected.city`"),
        ("d.csv", b"inputs.q,expected.city\n['a' 'b'],x\n", "", 2, "is Python"),
        ("d.jsonl", b'{"a": 1, "b": 2}', "columns: {a: expected, b: expected.city}", 1, "twice"),
        ("evals/w/f.yaml", b"- step: s\n  expect: [{equals: 1}]\n", "", 1, ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_by_file_and_row(repo, name, data, columns, line, says):
    ran = written(repo, name, data, columns).run()
    problem = next(problem for problem in ran.json["problems"] if problem["file"] == name)
    assert (ran.code, problem["line"], says in problem["message"]) == (2, line, True)


def test_a_mapping_that_is_the_wrong_way_round_is_refused(repo):
    ran = written(repo, "d.csv", b"q\na\n", "columns: {inputs.q: q}").run()
    assert "as in `q: inputs.question`" in ran.err
