import json

import pytest

from tests.support.repos import settings

ECHO = {"steps": {"s": {"kind": "tool", "tool": "echo", "with": {"all": "{{ inputs }}"}}}}
CASES = [
    {"case_id": "1", "inputs": {"q": 'Say "é", twice', "n": 2}, "expected": {"city": "Oslo"}},
    {"case_id": "b", "inputs": {"q": "two\nlines", "n": 1.5}, "expected": {"city": "Lima"}},
]
CSV = "case_id,inputs.q,inputs.n,expected.city\n"
CSV += '1,"Say ""é"", twice",2,Oslo\nb,"two\nlines",1.5,Lima\n'
JSONL = "".join(json.dumps(case) + "\n" for case in CASES)
CITY = [{"path": "city", "equals": {"$from": "expected.city"}}]


def dataset(repo, name, text, expect=CITY, **keys):
    spec = {"step": "s", "cases": name, "expect": expect, **keys}
    spec["stubs"] = {"echo": {"returns": {"city": "Oslo", "text": "42", "number": 42}}}
    files = {"evalbot.yaml": settings(), "workflows/w.yaml": ECHO, "evals/w/e.yaml": spec}
    return repo.write(files | ({name: text.encode()} if text is not None else {})).run()


def inputs_of(ran):
    return [result["calls"][0]["args"]["all"] for result in ran.json["evals"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (CASES, None),
        ("d.jsonl", JSONL),
        ("d.jsonl", "\ufeff\n" + JSONL.replace("\n", "\r\n\r\n")),
        ("d.jsonl", JSONL.replace("\n", "\r")),
        ("d.json", json.dumps(CASES, indent=2)),
        ("d.json", json.dumps({"cases": CASES})),
        ("d.csv", CSV),
        ("d.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("d.csv", CSV.replace(",", ";").replace('""; ', '"", ')),
        ("d.tsv", CSV.replace(",", "\t").replace('""\t ', '"", ')),
        ("d.csv", "\n" + CSV.replace("Oslo\n", "Oslo,,\n,,,\n\n").replace(",inputs", ", inputs")),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 9 else "",
)
def test_every_format_gives_the_same_cases(repo, name, text):
    ran = dataset(repo, name, text)
    assert inputs_of(ran) == [case["inputs"] for case in CASES]
    results = [(e["id"], e["case"], e["outcome"]) for e in ran.json["evals"]]
    assert results == [("w/e", "1", "passed"), ("w/e", "b", "failed")]


@pytest.mark.parametrize(
    ("column", "cells", "values"),
    [
        ("inputs.v", ["1", "-2.50"], [1, -2.5]),
        ("inputs.v", ["0.5", "1e-05"], [0.5, 0.00001]),
        ("inputs.v", ["1.2345E+03", "-3.5E+00"], [1234.5, -3.5]),
        ("inputs.v", ["(1)", "(2)"], ["(1)", "(2)"]),
        ("inputs.v", ["+4915112345678", "110"], ["+4915112345678", "110"]),
        ("inputs.v", ["10001", "02134"], ["10001", "02134"]),
        ("inputs.v", ["TRUE", "false"], [True, False]),
        ("inputs.v", ["true", "n/a", "false"], [True, "n/a", False]),
        ("inputs.v", ["[INFO] a", "[WARN] b", "[1]"], ["[INFO] a", "[WARN] b", "[1]"]),
        ("inputs.v", ["1", "one"], ["1", "one"]),
        ("inputs.v", ["1", "n/a", "2"], [1, "n/a", 2]),
        ("inputs.v", ["1", ""], [1, None]),
        ("inputs.v", ["a", ""], ["a", ""]),
        ("inputs.v", ['"[1, 2]"', '"{""a"": 1}"'], [[1, 2], {"a": 1}]),
        ("inputs.v", ["1", "1234567890123456789"], ["1", "1234567890123456789"]),
        ("inputs.v:text", ["1.10", '"1,5"'], ["1.10", "1,5"]),
        ("inputs.own", ["a", ""], ["a", "the eval's"]),
    ],
)
def test_a_column_has_one_type(repo, column, cells, values):
    text = f"case_id,{column}\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))
    ran = dataset(repo, "d.csv", text, [{"present": True}], inputs={"own": "the eval's"})
    key = column.removeprefix("inputs.").removesuffix(":text")
    assert json.dumps([inputs[key] for inputs in inputs_of(ran)]) == json.dumps(values)


@pytest.mark.parametrize("cells", [["1.2E+11", "3E+00"], ["\uff12\uff0e\uff15", "3"]])
def test_a_number_in_another_spelling_is_not_taken_for_text(repo, cells):
    ran = dataset(repo, "d.csv", f"case_id,inputs.v\na,{cells[0]}\nb,{cells[1]}\n")
    assert (ran.code, f"d.csv:2: `{cells[0]}` may be a number or text" in ran.err) == (2, True)


def test_a_cell_is_taken_as_its_check_needs_it(repo):
    cell = {"$from": "expected"}
    expect = [{"path": "text", key: cell} for key in ("equals", "contains", "matches")]
    expect += [{"path": "number", key: cell} for key in ("equals", "min", "max")]
    ran = dataset(repo, "d.csv", "case_id,expected\na,42\nb,43\n", expect)
    assert [result["outcome"] for result in ran.json["evals"]] == ["passed", "failed"]


HEADER = "case_id,expected.city\n"
ROW = '{"case_id": "a", "expected": {"city": "x"}}\n'


@pytest.mark.parametrize(
    ("name", "text", "line", "says"),
    [
        ("d.csv", "a,x\n" + HEADER + "b,y\n", 1, "stands above the header on line 2"),
        ("d.csv", "cases_id,expected\na,x\n", 1, "did you mean `case_id`?"),
        ("d.csv", "Title\n\n" + HEADER + "a,x\nb\n", 5, "has 1 cell"),
        ("d.csv", HEADER + "a,1\nb,2\nTotal,3\n", 4, "`Total` looks like a row of totals"),
        ("d.csv", HEADER + "a,x\nGrand Total,\n", 3, "a row of totals"),
        ("d.csv", "case_id,question\na,x\n", 1, "columns: {question: inputs.question}"),
        ("d.csv", "case_id,input.q\na,x\n", 1, "did you mean `inputs`?"),
        ("d.csv", "case_id,expected,expected\na,x,y\n", 1, "given twice"),
        ("d.csv", HEADER + 'a,"x\ny"\nb,Lima, Peru\n', 4, "`Peru` is under no column"),
        ("d.csv", HEADER + "a,x\nb\n", 3, "has 1 cell"),
        ("d.csv", HEADER + 'a,x\nb,"open\nc,y\n', 3, "not valid CSV"),
        ("d.csv", HEADER + "a,x\n" + HEADER, 3, "a second time"),
        ("d.csv", HEADER + "a,x\n\na,y\n", 4, "`a` is given twice; the first is on line 2"),
        ("d.csv", HEADER + "a,x\nb,\n", 3, "has no `expected.city`"),
        ("d.csv", HEADER + ",x\n", 2, "`case_id` is empty"),
        ("d.csv", "case_id;expected.city\na;1\nb;1,5\n", 3, "may be a number or text"),
        ("d.csv", HEADER + "a,1\nb,(3.5)\n", 3, "negative number or text; write -3.5"),
        ("d.csv", HEADER + "a,1\nb,3.5-\n", 3, "write -3.5"),
        ("d.csv", f"```csv\n{HEADER}a,x\n```\n", 4, "Markdown fence"),
        ("d.csv", HEADER + "a,[1]\nb,[x]\n", 3, "`[x]` is not JSON, unlike the rest"),
        ("d.csv", HEADER, 1, "has no cases"),
        ("d.jsonl", "\n", 1, "has no cases"),
        ("d.jsonl", ROW + '{"case_id": "b",\n', 2, "not valid JSON"),
        ("d.jsonl", ROW + '{"case_id": "b", "input": {}}', 2, "did you mean `inputs`?"),
        ("d.jsonl", ROW + '{"case_id": "b",}', 2, "a comma before the closing bracket"),
        ("d.json", f"[\n{ROW},\n" + '{"case_id": "b", "expected": NaN}]', 4, "`NaN`"),
        ("d.json", f"// cases\n[{ROW}]", 1, "no comments"),
        ("d.jsonl", ROW + "[1]", 2, "must be a mapping"),
        ("d.jsonl", ROW.replace("}}", '}, "expect": [{"equal": 1}]}'), 1, "did you mean `equals`?"),
        ("d.jsonl", json.dumps(CASES, indent=1), 1, "one whole case a line"),
        ("d.json", f"[\n{ROW},\n\n{ROW}]", 5, "given twice"),
        ("d.json", ROW, 1, "must be a list"),
        ("d.ods", "PK", 1, ".yaml, .csv or .xlsx file"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_bad_row_is_named_by_file_and_line(repo, name, text, line, says):
    ran = dataset(repo, name, text)
    [problem] = ran.json["problems"]
    assert (ran.code, problem["file"], problem["line"]) == (2, name, line)
    assert says in problem["message"]


@pytest.mark.parametrize(
    ("cases", "expect", "says"),
    [
        ([], CITY, "has no cases"),
        ("gone.csv", CITY, "does not exist"),
        ("../d.csv", CITY, "outside the repository"),
        (CASES, [{"equal": {"$from": "expected"}}], "did you mean `equals`?"),
        (CASES, [{"equals": {"$from": 1}}], "stands alone"),
    ],
)
def test_a_mistake_in_the_eval_is_named_once(repo, cases, expect, says):
    [problem] = dataset(repo, cases, None, expect).json["problems"]
    assert (problem["file"], says in problem["message"]) == ("evals/w/e.yaml", True)


def test_a_header_in_capitals_is_named_as_the_cause(repo):
    [problem] = dataset(repo, "d.csv", "INPUTS.Q,EXPECTED.CITY\na,Oslo\n").json["problems"]
    assert problem["message"].endswith("only `expected.CITY`: capitals count")


@pytest.mark.parametrize(("cases", "path"), [("d.csv", "evals/w/d.csv"), ("../../d.csv", "d.csv")])
def test_a_path_from_the_evals_own_folder_is_corrected(repo, cases, path):
    [problem] = dataset(repo.write({path: CSV}), cases, None).json["problems"]
    assert problem["message"].endswith(f"so write `{path}`")


@pytest.mark.parametrize(
    ("name", "text"), [("d.jsonl", JSONL + "null\n"), ("d.yaml", "- case_id: a\n\n-\n")]
)
def test_an_empty_case_is_named(repo, name, text):
    [problem] = dataset(repo, name, text).json["problems"]
    assert (problem["file"], problem["line"]) == (name, 3)
    assert problem["message"].startswith("this case is empty")
