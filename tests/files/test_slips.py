"""Files that are valid, and say something other than their writer meant."""

import json
import random

import pytest

from evalbot.documents.document import Document
from evalbot.documents.editing import set_value
from evalbot.documents.writing import to_yaml
from tests.support.repos import settings

E, W, S = "evals/w/e.yaml", "workflows/w.yaml", "evalbot.yaml"
EVAL = "step: s\nexpect: [{contains: ok}]\n"
READS_TEAM = "inputs: {team: a}\nsteps:\n  s: {kind: llm, prompt: 'For {{ inputs.team }}'}\n"


def llm(*lines):
    return "steps:\n  s:\n    kind: llm\n" + "".join(f"    {line}\n" for line in lines)


def check(line):
    return f"step: s\nexpect:\n  - {line}\n"


def csv(text):
    return {E: EVAL + "cases: d.csv\n", "d.csv": text}


def banning(*cells, column="expected.banned"):
    rows = "".join(f"{number},{cell}\n" for number, cell in enumerate(cells))
    banned = check("{contains: {$from: expected.banned}, not: true}")
    return {E: banned + "cases: d.csv\n", "d.csv": f"case_id,{column}\n{rows}"}


@pytest.fixture
def project(repo, model):
    return repo.write({S: settings(model), W: READS_TEAM, E: EVAL})


@pytest.mark.parametrize(
    ("files", "place", "says"),
    [
        ({E: check("contains: order #123")}, (E, 3), 'quotes: "order #123"'),
        ({E: check("contains: #123")}, (E, 3), 'quotes: "#123"'),
        ({E: check("{contains: order #123}")}, (E, 3), 'quotes: "order #123"'),
        ({W: llm("prompt: Post in #sales")}, (W, 4), 'quotes: "Post in #sales"'),
        ({E: EVAL + "trigger:\n  channel: #sales\n"}, (E, 4), 'quotes: "#sales"'),
        ({E: EVAL + "trigger:\n  rooms:\n    - Room #4\n"}, (E, 5), 'quotes: "Room #4"'),
        (
            {E: EVAL + "trigger: {text: Hello, where is my order}"},
            (E, 3),
            'text: "Hello, where is my order"',
        ),
        ({E: check("{contains: one, two, three}")}, (E, 3), 'contains: "one, two, three"'),
        ({E: EVAL + "trigger: {amount: 1,200}"}, (E, 3), 'amount: "1,200"'),
        ({E: EVAL + "trigger: {a: b, not true}"}, (E, 3), "colon after the key: not: true"),
        ({E: EVAL + "trigger: {id:7}"}, (E, 3), "space after the colon: id: 7"),
        ({E: check(r'matches: "\bRefund\b"')}, (E, 3), r"single quotes: '\bRefund\b'"),
        ({E: EVAL + r'trigger: {at: "C:\files"}'}, (E, 3), r"single quotes: 'C:\files'"),
        ({E: check("contains: \u201cok\u201d")}, (E, 3), 'straight ones: "ok"'),
        ({E: EVAL + "inputs: {taem: b}"}, (E, 3), "inputs.taem: nothing reads this; did you mean"),
        ({E: EVAL + "cases:\n- {case_id: a, inputs: {Team: b}}"}, (E, 4), "did you mean `team`?"),
        (csv("case_id,inputs.Team\na,b\n"), ("d.csv", 1), "did you mean `team`?"),
        (csv("CASE_ID,INPUTS.TEAM\na,b\n"), ("d.csv", 1), "did you mean `team`?"),
        (
            {
                W: llm("prompt: 'Hi {{ trigger.note | default(1) }}'"),
                E: EVAL + "trigger: {noet: a}",
            },
            (E, 3),
            "did you mean `note`?",
        ),
        ({W: READS_TEAM + "examples:\n  - inputs: {taem: b}\n"}, (W, 5), "did you mean `team`?"),
        (
            {W: llm("prompt: '{{ trigger.comment }}'"), **csv("case_id,Comment\na,b\n")},
            ("d.csv", 1),
            "name it `trigger.comment`",
        ),
        ({E: check("schema: {typ: object}")}, (E, 3), "no keyword `typ`; did you mean `type`?"),
        ({E: check("schema: {properties: {a: {maxlength: 3}}}")}, (E, 3), "mean `maxLength`?"),
        ({E: check("schema: {city: {type: string}}")}, (E, 3), "fields go under `properties`"),
        (
            {W: llm("prompt: Hi", "schema:", "  type: object", "  require: [a]")},
            (W, 7),
            "did you mean `required`?",
        ),
        ({S: "tools:\n  t:\n    parameters: {propertes: {}}\n"}, (S, 3), "mean `properties`?"),
        (
            {E: EVAL + "cases:\n- {case_id: a, expect: [{schema: {typ: object}}]}"},
            (E, 4),
            "did you mean `type`?",
        ),
        (
            {W: llm("prompt: Answer {question}"), E: EVAL + "inputs: {question: Why?}"},
            (W, 4),
            "`{question}` would be sent as it is; write `{{ inputs.question }}`",
        ),
        (
            {W: "inputs: {q: a}\n" + llm("prompt_file: p.md"), "p.md": "Be brief.\nAnswer {q}"},
            ("p.md", 2),
            "write `{{ inputs.q }}`",
        ),
        ({W: llm("prompt: Answer {trigger.text}")}, (W, 4), "write `{{ trigger.text }}`"),
        ({E: check("judge: Names {expected.city}")}, (E, 3), "write `{{ expected.city }}`"),
        (
            {S: "tools:\n  t:\n    http:\n      url: https://a.example/{args.id}\n"},
            (S, 4),
            "write `{{ args.id }}`",
        ),
        ({E: EVAL + r'trigger: {a: "\ud83d"}'}, (E, 3), "half of an emoji"),
        ({E: check("contains_any: [$1,500, fifteen hundred]")}, (E, 3), 'quotes: "$1,500"'),
        ({E: check("contains_all: [1,500]")}, (E, 3), 'quotes: "1,500"'),
        ({E: check("one_of: [none, 1,250,000]")}, (E, 3), 'quotes: "1,250,000"'),
        ({E: check("one_of: [9,99 €, free]")}, (E, 3), 'quotes: "9,99 €"'),
        ({E: check("contains_any:\n    - a\n     - b")}, (E, 4), "`- b` is read as part of"),
        ({E: check("matches: /refund/gi")}, (E, 3), "write '(?i)refund'"),
        ({E: check("{matches: /refund/, not: true}")}, (E, 3), "write 'refund'"),
        ({E: check(r'matches: r"\d+"')}, (E, 3), r"write '\d+'"),
        ({E: check("matches: $12")}, (E, 3), r"write '\$12'"),
        ({E: check(r"matches: free|$(\d+)")}, (E, 3), r"write 'free|\$(\d+)'"),
        ({E: check("matches: x^2")}, (E, 3), r"write 'x\^2'"),
        ({W: READS_TEAM + "scorers: [{name: a, matches: $1}]"}, (W, 4), r"write '\$1'"),
        ({E: EVAL + "cases:\n- {case_id: a, expect: [{matches: $1}]}"}, (E, 4), r"write '\$1'"),
        (
            {
                E: check("matches: {$from: expected.p}") + "cases: d.csv",
                "d.csv": "case_id,expected.p\na,$1",
            },
            ("d.csv", 2),
            r"write '\$1'",
        ),
        ({W: llm("prompt: Hi", "system: p/s.md"), "p/s.md": "x"}, (W, 5), "system_file: p/s.md"),
        ({W: llm("prompt: ask.xml"), "workflows/ask.xml": "x"}, (W, 4), "file: workflows/ask.xml"),
        ({W: llm("prompt: file://p/gone.txt")}, (W, 4), "prompt_file: p/gone.txt"),
        ({W: "steps: {s: {kind: python, code: a.py}}", "a.py": ""}, (W, 1), "code_file: a.py"),
        ({E: check("judge: rubrics/tone.md")}, (E, 3), "write the rubric itself"),
        (banning("a", "#REF!"), ("d.csv", 3), "`#REF!` is a spreadsheet's error"),
        (csv("case_id,inputs.team\na,1\nb,#N/A\nc,2\n"), ("d.csv", 3), "a spreadsheet's error"),
        (banning("a", "['refund']"), ("d.csv", 3), 'write ["refund"]'),
        (banning("a", '["refund"]'), ("d.csv", 3), "make a list of every cell"),
        (csv("case_id,inputs.team\na,{'id': 1}\n"), ("d.csv", 2), 'write {"id": 1}'),
        (
            {W: llm("prompt: '{{ trigger.text }}'"), **csv("CASE_ID,TRIGGER.TEXT\na,b\n")},
            ("d.csv", 1),
            "did you mean `text`?",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_slip_is_named_with_its_line_and_the_right_spelling(project, model, files, place, says):
    ran = project.write(files).run()
    [problem] = ran.json["problems"]
    assert (ran.code, (problem["file"], problem["line"])) == (2, place)
    assert says in problem["message"]
    assert model.requests == []


@pytest.mark.parametrize(
    "files",
    [
        {E: check("contains: ok # a comment")},
        {E: check('contains: "ok" #quoted, so nothing is cut')},
        {E: "step: s #the first\nrepeat: 1 #once\nexpect:\n  - contains: ok   #aligned\n"},
        {E: EVAL + r'trigger: {a: "two\nlines\tand \\b", b: [x, y], c: , d: C#}'},
        {E: EVAL + "inputs: {team: b, taem: spare, unrelated: 1}"},
        {W: llm("prompt: '{{ inputs }}'"), E: EVAL + "inputs: {taem: b}"},
        {W: llm("prompt: '{{ trigger.ids or 1 }}'"), E: EVAL + "trigger: {id: 1}"},
        {W: llm("""prompt: 'Reply as {"a": 1} or {answer}'""")},
        {W: "inputs: {q: a}\n" + llm("prompt: '{% raw %}{q}{% endraw %}'")},
        {W: "inputs: {q: a}\n" + llm("prompt: 'Fill {q} with {{ inputs.q }}'")},
        {S: None, E: check("schema: {type: object, x-order: 1, properties: {typ: {title: a}}}")},
        csv("case_id,inputs.team\ntotal,b\nSum,the sum\n"),
        {E: EVAL + "trigger: {a: [100,200,300], b: [1, 500], c: [10.0.0.1,192.168.0.1]}"},
        {E: EVAL + "trigger: {a: [1-100,101-200], b: [[1,200], [3,400]], c: [0,100,200]}"},
        {E: EVAL + "trigger:\n  - one text\n    on two lines - so\n  - - a\n    - b\n"},
        {E: check("matches: /orders/") + "  - {matches: /api/v1/, not: true}\n"},
        {E: check(r"matches: '(?m)^a$\n^[$^]\$1$|^b$ ?|(^|c)d($|e)'")},
        {E: check("matches: '(?x) a $ # the end'")},
        {W: llm("prompt: Summarise README.md", "system: evalbot"), "README.md": "", "evalbot": ""},
        {W: llm("prompt: '{% raw %}README.md{% endraw %}'"), "README.md": ""},
        {W: llm("prompt: " + "é" * 190 + ".so")},
        banning("#N/A", "['a']", column="expected.banned:text"),
        banning("#SALE!", "[1]", "N/A"),
        csv("case_id,inputs.team\na,['x']\nb,What is a list?\n"),
    ],
)
def test_what_only_looks_like_a_slip_loads(project, files):
    assert project.write(files).evalbot("lint", "--json").json["problems"] == []


def test_a_slip_in_a_dataset_that_is_given_for_one_run_is_named(project):
    ran = project.write({"more.csv": "case_id,inputs.taem\na,b\n"}).run("--dataset", "more.csv")
    assert (ran.code, "more.csv:1: inputs.taem: nothing reads this" in ran.err) == (2, True)


def test_nothing_that_evalbot_writes_is_a_slip():
    chance = random.Random(1)
    pieces = ["a", " ", "#1", " #b", ",", ":", "\\b", "\b", "\f", "\u201c", "\u201d", "\n", "'"]
    pieces += ["{", "}", "\xa0", "02134", "+49", "1.10", "\U0001f600", "\\ud83d", '"', "files"]
    for _ in range(1000):
        key, text = ("".join(chance.choices(pieces, k=chance.randrange(1, 5))) for _ in "12")
        data = {"a": text, "b": [text, {key: text}], key + "c": {"d": [text]}}
        assert Document("f.yaml", to_yaml(data)).parse() == (data, [])
        edited = set_value(b'a: 1 #one\nb: {c: "x"}\n', ["a"], text)
        edited = set_value(edited, ["b", "c"], text).decode()
        assert Document("f.yaml", edited).parse() == ({"a": text, "b": {"c": text}}, [])


@pytest.mark.parametrize(
    ("typed", "seen"),
    [
        *((same, same) for same in ("02134", "+4915112345678", "1.10", "3.10", "1e3", "0x1F")),
        ("[3.9, 3.10]", "[3.9, 3.10]"),
        (r'"\ud83d\ude00 \\ud83d"', "\U0001f600 \\ud83d"),
        (r"'\ud83d\ude00'", r"\ud83d\ude00"),
    ],
)
def test_a_value_reaches_the_prompt_as_typed(project, model, typed, seen):
    assert project.write({E: EVAL + f"inputs:\n  team: {typed}\n"}).run().code == 0
    assert model.requests[0].prompt == f"For {seen}"


def test_a_cell_reaches_the_prompt_as_typed(project, model):
    assert project.write(csv("case_id,inputs.team\na,1.10\nb,3.1\nc,3.10\n")).run().code == 0
    assert sorted(r.prompt for r in model.requests) == ["For 1.10", "For 3.1", "For 3.10"]


def test_so_does_a_number_in_json(project, model):
    row = '{"case_id": "a", "inputs": {"team": 3.10}}'
    assert project.write({E: EVAL + "cases: d.jsonl", "d.jsonl": row}).run().code == 0
    assert model.requests[0].prompt == "For 3.10"


def test_such_a_number_is_still_a_number(repo):
    step = {"kind": "python", "code": "return inputs['v'] * 2"}
    files = {S: settings(), W: {"steps": {"s": step}}}
    assert repo.write(files | {E: check("equals: 2.20") + "inputs: {v: 1.10}"}).run().code == 0


@pytest.mark.parametrize(("said", "code"), [("Python 3.10", 0), ("Python 3.12", 1)])
def test_a_check_looks_for_the_number_as_typed(repo, said, code):
    step = {"kind": "python", "code": f"return {said!r}"}
    repo.write({S: settings(), W: {"steps": {"s": step}}, E: check("contains: 3.10")})
    assert repo.run().code == code


ECHO = "steps:\n  s:\n    kind: python\n    description: For team #1\n    code: return 'order 9'\n"
MENDED = ECHO.replace("For team #1", "'For team #1'")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({W: ECHO}, {W: MENDED}),
        ({E: check("equals: x") + "description: No #1"}, {E: check("equals: x")}),
        (
            {E: check("equals: x") + "cases: d.csv", "d.csv": "case_id,expected\na,1\nTotal,1\n"},
            {"d.csv": "case_id,expected\na,1\n"},
        ),
    ],
)
def test_the_change_that_mends_a_slip_is_not_blocked_by_an_old_failure(repo, before, after):
    gate = {"uncovered": "fail", "weakened": "fail"}
    repo.commit({S: settings(gate=gate), W: MENDED, E: check("equals: x")} | before)
    assert repo.check().code == 2
    ran = repo.write(after).check()
    assert (ran.code, ran.json["warnings"]) == (0, [])


def test_a_slip_on_the_base_hides_no_regression(repo):
    repo.commit({S: settings(), W: ECHO, E: check("contains: order #9")})
    ran = repo.write({W: MENDED.replace("order", "parcel"), E: check("contains: order")}).check()
    assert (ran.code, ran.only["verdict"]) == (1, "regression")


def test_a_slip_on_the_base_neither_hides_a_deleted_eval_nor_switches_the_gate_off(repo):
    gate = "sandbox: {mode: local}\ngate: {weakened: fail}\n"
    slipped = gate + "tools:\n  t:\n    description: Posts in #sales\n"
    repo.commit({S: slipped, W: MENDED, E: check("contains: order #9")})
    ran = repo.write({S: "sandbox: {mode: local}\n", E: None}).check()
    assert (ran.code, "w/e" in json.dumps(ran.json["weakened"])) == (1, True)


def test_a_mended_prompt_is_tested(project, model):
    project.commit({W: llm("prompt: Post in #sales")})
    assert project.write({W: llm("prompt: 'Post in #sales'")}).check().only["outcome"] == "passed"
    assert model.requests[0].prompt == "Post in #sales"


def test_braces_on_the_base_leave_its_workflow_there(project):
    project.commit({W: llm("prompt: For {trigger.a}"), E: check("equals: x") + "trigger: {a: 1}"})
    ran = project.write({W: llm("prompt: For {{ trigger.a }}")}).check()
    assert ran.only["verdict"] == "already_failing"


@pytest.mark.parametrize(
    "files", [{W: READS_TEAM.replace("team: a", "team: 3.1")}, {E: EVAL + "inputs: {team: 3.1}"}]
)
def test_another_spelling_of_a_number_is_a_change(project, model, files):
    project.commit(files)
    project.replace(*files, "3.1", "3.10").check()
    assert model.requests[0].prompt == "For 3.10"


@pytest.mark.parametrize(
    ("typed", "is_said"),
    [
        ("contains: >\n      full\n      refund", True),
        ("contains_any:\n    - |\n      full refund", True),
        ("matches: |\n      refund", True),
        ('contains: "refund\\n"', False),
        ("contains: full\xa0refund", True),
        ("matches: full\xa0refund", True),
        ("contains: pay 12", True),
        (r"matches: pay \d+", True),
        ("contains: I can't", True),
        ("matches: can'?t", True),
        ('contains: "\'"', False),
        (r"matches: ^[ -~]+$", False),
    ],
)
def test_a_text_is_found_as_its_writer_meant_it(repo, typed, is_said):
    step = {"kind": "python", "code": r"return 'I can\u2019t pay\u202f12, take a full refund now'"}
    forbids = check(f"{typed}\n    not: true")
    ran = repo.write({S: settings(), W: {"steps": {"s": step}}, E: forbids}).run()
    assert (ran.code, ran.only["outcome"]) == ((1, "failed") if is_said else (0, "passed"))


@pytest.mark.parametrize(
    ("typed", "code"), [("I can't", 1), ("|\n      I can\u2019t", 1), ("I can", 0)]
)
def test_typography_does_not_make_a_forbidden_reply_another(repo, typed, code):
    step = {"kind": "python", "code": r"return 'I can\u2019t'"}
    forbids = check(f"not: true\n    equals: {typed}")
    assert repo.write({S: settings(), W: {"steps": {"s": step}}, E: forbids}).run().code == code


@pytest.mark.parametrize(
    ("other", "count"),
    [
        ("contains: ok", 1),
        ("equals: {$from: expected.answer}", 0),
        ("python: return output == expected['answer']", 0),
        ("judge: Agrees with {{ expected }}", 0),
    ],
)
def test_a_column_of_answers_that_no_eval_reads_is_named(project, other, count):
    files = banning("a,Oslo", "b,Lima", column="expected.banned,expected.answer")
    project.write(files | {"evals/w/other.yaml": check(other) + "cases: d.csv\n"})
    warnings = project.evalbot("lint", "--json").json["warnings"]
    assert ["d.csv:2: no check reads `expected.answer`" in w for w in warnings] == [True] * count


def test_a_failure_shows_a_number_as_it_was_sought(repo, model):
    model.respond = "version 1.1"
    steps = {"s": {"kind": "llm", "prompt": "?"}}
    repo.write({S: settings(model), W: {"steps": steps}, E: check("contains: 1.10")})
    assert 'expected: contains "1.10"' in repo.evalbot("run").out
