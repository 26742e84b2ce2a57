"""Each limit of the manual that no other test passes. The costly ones are lowered first."""

import os
import time

import pytest

from evalbot import limits
from evalbot.cli.process import enforcing_limits
from evalbot.documents.writing import to_yaml
from evalbot.errors import StepFailed, UsageError
from evalbot.matching.expressions import compiled
from evalbot.models import transport
from evalbot.templates import render
from tests.support.projects import one_step
from tests.support.tool_server import ToolServer

ONE = [{"equals": 1}]
EVAL = "step: s\nexpect: [{equals: 1}]\n"
TOO_DEEP = "nested more than 100 levels deep"


def nested(levels):
    return "[" * levels + "]" * levels


def query(path="`1`", data=0):
    return {"kind": "tool", "tool": "builtin.json_query", "with": {"data": data, "query": path}}


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(limits, "MOST_SECONDS", 0.05)
    with enforcing_limits():
        yield


@pytest.mark.parametrize("levels", [101, 900, 100_000])
@pytest.mark.parametrize(
    ("name", "line", "text"),
    [
        ("evals/w/e.yaml", 3, lambda n: f"{EVAL}trigger: {nested(n)}"),
        ("workflows/v.json", 1, lambda n: f'{{"steps": {{}}, "inputs": {{"a": {nested(n)}}}}}'),
        ("c.json", 1, lambda n: f'[{{"case_id": "a", "trigger": {nested(n)}}}]'),
        ("c.jsonl", 2, lambda n: f'\n{{"case_id": "a", "trigger": {nested(n)}}}'),
        ("c.csv", 2, lambda n: f"case_id,trigger\na,{nested(n)}"),
        ("c.tsv", 2, lambda n: f"case_id\ttrigger{'.a' * n}\na\t1"),
    ],
    ids=["yaml", "workflow", "json", "jsonl", "cell", "column"],
)
def test_a_file_that_is_nested_too_deeply_is_invalid(repo, name, line, text, levels):
    cases = {"cases": name} if name.startswith("c.") else {}
    ran = one_step(repo, query(), ONE, **cases).write({name: text(levels).encode()}).run()
    [problem] = ran.json["problems"]
    assert (ran.code, problem["file"], problem["line"]) == (2, name, line)
    assert "nest" in problem["message"]


def test_what_is_just_within_the_limit_runs_and_is_stored(repo):
    case = f'{{"case_id": "a", "trigger": {nested(99)}}}'
    step, expect = query("@", "{{ trigger }}"), [{"path": "length(@)", "equals": 1}]
    assert one_step(repo, step, expect, cases="c.jsonl").write({"c.jsonl": case}).run().code == 0
    assert repo.evalbot("show").code == 0


def test_aliases_may_not_multiply_a_long_text(repo):
    bomb = f"trigger: [&a {'x' * 100_000}, &b [{'*a,' * 100}], {'*b,' * 100}]"
    ran = one_step(repo, query(), ONE).write({"evals/w/e.yaml": EVAL + bomb}).evalbot("lint")
    assert (ran.code, "more than 100,000,000 characters" in ran.text) == (2, True)


@pytest.mark.parametrize(
    ("name", "command", "says"),
    [("evals/w/e.yaml", ["lint"], "100 MiB"), ("runs.json", ["import", "runs.json"], "500 MiB")],
)
def test_a_huge_file_is_refused_unread(repo, name, command, says):
    one_step(repo, query(), ONE).write({name: ""})
    os.truncate(repo.root / name, 2**40)
    ran = repo.evalbot(*command)
    os.unlink(repo.root / name)
    assert (ran.code, f"larger than {says}" in ran.text) == (2, True)


def test_a_deep_run_is_not_imported_nor_a_deep_eval_written(repo):
    run = f'{{"workflow": "w", "steps": {{"s": {{"output": {nested(101)}}}}}}}'
    ran = one_step(repo, query(), ONE).write({"r.jsonl": run}).evalbot("import", "r.jsonl")
    assert (ran.code, f"r.jsonl:1: a value is {TOO_DEEP}" in ran.text) == (2, True)
    value = []
    for _ in range(100):
        value = [value]
    with pytest.raises(UsageError, match=TOO_DEEP):
        to_yaml(value)


@pytest.mark.parametrize("ending", ["return x", "tools.call('t', x)"])
def test_code_that_gives_a_deep_value_fails(repo, ending):
    step = {"kind": "python", "code": f"x = []\nfor _ in range(600): x = [x]\n{ending}"}
    ran = one_step(repo, step, [{"path": "a", "present": False}]).run()
    assert (ran.code, TOO_DEEP in ran.only["reason"]) == (1, True)


def test_a_long_chain_in_code_still_runs(repo):
    step = {"kind": "python", "code": "return 1" + " + 0" * 400}
    one_step(repo, query(), ONE).commit()
    assert one_step(repo, step, ONE).check().only["outcome"] == "passed"


def test_deep_json_in_a_reply_is_no_data(repo, model):
    model.respond = nested(600)
    expect = [{"path": "data", "present": False}]
    assert one_step(repo, {"kind": "llm", "prompt": "Hi"}, expect, server=model).run().code == 0


def test_a_huge_reply_is_an_error_and_is_not_asked_for_again(repo, model, monkeypatch):
    monkeypatch.setattr(transport, "LARGEST_REPLY_MIB", 1)
    model.respond = "x" * 2**20
    ran = one_step(repo, {"kind": "llm", "prompt": "Hi"}, ONE, server=model).run()
    assert (ran.code, len(model.requests)) == (3, 1)
    assert "more than 1 MiB" in ran.only["reason"]


@pytest.mark.parametrize("levels", [101, 100_000])
def test_a_deep_answer_of_a_tool_is_an_error(repo, levels):
    with ToolServer(lambda _: (200, {}, nested(levels))) as server:
        tool = {"mutating": False, "http": {"url": server.url}}
        config = {"tools": {"t": tool}, "egress": [server.host]}
        ran = one_step(repo, {"kind": "tool", "tool": "t"}, ONE, config=config).run()
    assert (ran.code, TOO_DEEP in ran.only["reason"]) == (3, True)


def test_a_tools_number_that_overflows_stays_text(repo):
    with ToolServer(lambda _: (200, {}, "[1e999, 1.5]")) as server:
        tool = {"mutating": False, "http": {"url": server.url}}
        config = {"tools": {"t": tool}, "egress": [server.host]}
        ran = one_step(repo, {"kind": "tool", "tool": "t"}, ONE, config=config).run()
    assert ran.only["output"] == ["1e999", 1.5]


@pytest.mark.parametrize(
    ("check", "says"),
    [
        ({"matches": "((a{1000}){1000}){1000}"}, "100,000 repeats"),
        ({"schema": {"pattern": "((a{1000}){1000}){1000}"}}, "100,000 repeats"),
        ({"matches": "(" * 5000 + ")" * 5000}, "nested too deeply"),
        ({"path": "(" * 5000 + "a" + ")" * 5000, "equals": 1}, "nested too deeply"),
        ({"path": "a" + "|a" * 5000, "equals": 1}, "too long"),
    ],
    ids=range(5),
)
def test_an_expression_that_cannot_be_compiled_is_invalid(repo, check, says):
    ran = one_step(repo, query(), [check]).run()
    assert (ran.code, says in ran.json["problems"][0]["message"]) == (2, True)


def test_ordinary_counts_are_allowed():
    assert compiled(r"^(\w{1,5000}\s){0,5000}[({]{3}(\d{4}-){50}\({900}").pattern


def test_a_schemas_pattern_may_name_a_unicode_class(repo):
    expect = [{"schema": {"pattern": r"^\p{L}+$"}}]
    assert one_step(repo, query("@", "Zoë"), expect).run().code == 0


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}


@pytest.mark.usefixtures("hurried")
@pytest.mark.parametrize(
    "check",
    [
        {"schema": {"patternProperties": {"^(a|aa)+$": {}}}},
        {"schema": {"$ref": "#/$defs/d0", "$defs": DOUBLING | {"d40": {}}}},
        {"path": "@" + "|[@,@]" * 40, "equals": 1},
        {"path": "@" + "|[@,@][]" * 40, "equals": 1},
    ],
    ids=["patternProperties", "references", "shared", "flattened"],
)
def test_a_check_that_would_never_end_is_an_error(repo, check):
    ran = one_step(repo, query("@", {"a" * 60 + "!": 1}), [check | {"not": True}]).run()
    assert (ran.code, "took more than 0.05 s" in ran.only["reason"]) == (3, True)


@pytest.mark.usefixtures("hurried")
@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("{% macro m(n) %}{{ n and m(n - 1) ~ m(n - 1) }}{% endmacro %}{{ m(50)[0] }}", "took"),
        ("{{ [['x'] * 99999] * 99999 }}", "took"),
        ("{{ 'x' | center(10 ** 10) }}", "20,000,000"),
        ("{{ 'x'.ljust(10 ** 10) }}", "20,000,000"),
        ("{{ '%9999999999d' % 1 }}", "20,000,000"),
        ("{{ '{:9999999999}'.format(1) }}", "20,000,000"),
        ("{{ range(99999) | join('x' * 99999) }}", "20,000,000"),
        ("{{ ('x' * 99999) | replace('x', 'y' * 99999) }}", "20,000,000"),
        ("{% for a in [1] %}" * 30 + "{% endfor %}" * 30, "nested"),
    ],
    ids=range(9),
)
def test_a_template_that_would_never_end_fails(source, says):
    with pytest.raises(StepFailed, match=says):
        render(source, {})


@enforcing_limits()
def test_memory_is_watched_too(monkeypatch):
    monkeypatch.setattr(limits, "MOST_MEBIBYTES", -1)
    with pytest.raises(StepFailed, match="MiB of memory"):
        render("{{ [['x'] * 99999] * 99999 }}", {})


def test_a_huge_file_in_a_folder_of_runs_is_named_and_left_unread(repo):
    one_step(repo, query(), ONE, config={"runs": ["runs"]}).write({"runs/all.json": ""})
    os.truncate(repo.root / "runs/all.json", 2**40)
    ran = repo.evalbot("runs")
    os.unlink(repo.root / "runs/all.json")
    assert "runs/all.json:1: the file is larger than 500 MiB" in ran.text


@pytest.mark.parametrize("busy", [0, 0.12])
def test_endless_work_is_stopped_whatever_came_before_it(hurried, busy):
    def spin(seconds):
        until = time.process_time() + seconds
        while time.process_time() < until:
            pass

    for _ in range(2):
        assert render("{{ inputs.a }}", {"inputs": {"a": "quick"}}) == "quick"
        spin(busy)
        with pytest.raises(limits.TooCostly):
            limits.watched(spin, 20)
