"""`init --from` turns nothing that it cannot carry over into a pass."""

import pytest

from tests.commands.test_promptfoo import a, converted, one, verdicts

Q = {"vars": {"q": "?"}}


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("javascript", "const {vars, trace: p} = context;\nreturn !p"),
        ("javascript", "const c = context;\nreturn !c?.['trace']"),
        ("javascript", "file://renamed.js"),
        ("javascript", "file://apart.js"),
        ("python", "file://renamed.py"),
    ],
)
def test_code_that_reads_the_trace_under_another_name_is_left_to_do(repo, model, kind, code):
    files = {
        "renamed.js": "module.exports = (o, c) => !c.trace;",
        "apart.js": "module.exports = function (o, {vars: {q}, trace}) { return !trace };",
        "renamed.py": "def get_assert(o: str, ctx):\n    return not ctx.get('trace')\n",
    }
    ran = converted(repo, model, files, code=1, tests=[Q | one(kind, code)])
    assert "is not given `context.trace`" in ran.text


def test_code_reads_the_test_and_a_variable_called_prompt_under_another_name(repo, model):
    code = "const {prompt} = c.vars; return prompt == c.vars.prompt && c.test.description == 'd'"
    files = {"c.js": f"module.exports = (o, c) => {{ {code} }};"}
    test = {"description": "d", "vars": {"q": "?", "prompt": "p"}}
    converted(repo, model, files, tests=[test | one("javascript", "file://c.js")])
    assert verdicts(repo) == {"d": "passed"}


def test_a_list_in_a_value_is_joined_with_commas(repo, model):
    model.respond = "b"
    shared = {"vars": {"q": "?", "words": ["a", "b"]}, "options": {"disableVarExpansion": True}}
    kinds = ("contains-any", "not-contains-any")
    tests = [{"description": kind} | one(kind, "{{ words }}") for kind in kinds]
    converted(repo, model, defaultTest=shared, tests=tests)
    assert verdicts(repo) == {"contains-any": "passed", "not-contains-any": "failed"}


def test_assertions_or_variables_under_another_key_are_left_to_do(repo, model):
    tests = [
        Q | {"description": "misspelt", "asserts": [a("contains", "zz")]},
        {"description": "flat", "q": "?"},
        Q | {"description": "labelled", "kind": {"type": "easy"}},
    ]
    converted(repo, model, code=1, prompts=["Say {{q}}"], tests=tests)
    assert verdicts(repo) == {"misspelt": "error", "flat": "error", "labelled": "passed"}


def test_a_value_that_would_mean_something_else_is_left_to_do(repo, model):
    model.respond = "<think>hm</think>?"
    tests = [
        Q | {"description": "thinks"} | one("not-contains", "<think>"),
        Q | {"description": "refers"} | one("equals", {"$from": "inputs.q"}),
    ]
    converted(repo, model, code=1, tests=tests)
    assert verdicts(repo) == {"thinks": "error", "refers": "error"}


def test_the_cost_is_the_one_that_a_program_reports(repo, model):
    code = "def call_api(q, *_):\n    return {'output': 'a'} | ({'cost': int(q)} if q else {})\n"
    costs = {"cheap": "1", "dear": "5", "silent": ""}
    tests = [{"description": name, "vars": {"q": cost}} for name, cost in costs.items()]
    config = {"providers": ["file://p.py"], "defaultTest": one("cost", threshold=1)}
    converted(repo, model, {"p.py": code}, tests=tests, **config)
    assert verdicts(repo) == {"cheap": "passed", "dear": "failed", "silent": "failed"}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("q,_expected\na,b\n", "t.csv:1: the column `_expected` is not read"),
        ("q,__Expected2\na,b\n", "t.csv:1: the column `__Expected2` is not read"),
        ("q,__expcted\na,b\n", "t.csv:1: the column `__expcted` is not read"),
        ("q,__expected\n\n", "t.csv:1: has no rows"),
    ],
)
def test_a_table_that_would_check_nothing_is_named(repo, model, table, cause):
    files = {"t.csv": table, "u.csv": "q,expected,_id\na,b,c\n"}
    ran = converted(repo, model, files, code=1, tests="file://*.csv")
    assert cause in ran.out
    assert verdicts(repo) == {"a-b-c": "passed", None: "error"}


def test_a_broken_line_of_tests_is_named(repo, model):
    files = {"t.jsonl": '{"vars": {"q": "a"}}\n{"vars": \n'}
    assert "t.jsonl:2: not valid JSON" in converted(repo, model, files, 2, tests="t.jsonl").err
