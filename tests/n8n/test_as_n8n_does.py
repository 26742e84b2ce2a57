"""Where the plain reading of a node is not what n8n does."""

import json

import pytest

from tests.n8n.building import (
    an_eval,
    branch,
    chat_model,
    code,
    each_after_start,
    fields,
    node,
    outputs,
    replayed,
    start,
    workflow,
)
from tests.n8n.test_ai_nodes import ASK, result_of, served

ONE = [{"n": 1}]


def test_code_that_returns_nothing_for_an_item_drops_it(repo):
    each = code("Each", "if ($json.n > 1) return $json;", each=True)
    assert outputs(each_after_start(repo, [each], [*ONE, {"n": 2}])) == {"Each": [{"n": 2}]}


def test_code_has_only_the_modules_and_globals_that_n8n_allows(repo):
    nodes = [code(name, f"return {{a: typeof require('{name}')}};") for name in ("fs", "node:path")]
    nodes.append(code("Query", "return {a: String(new URLSearchParams({a: 1}))};"))
    nodes.append(fields("Set", {"a": "={{ typeof require }} {{ typeof Buffer }}"}))
    found = outputs(
        each_after_start(repo, nodes, ONE, inputs={"env": {"NODE_FUNCTION_ALLOW_BUILTIN": "path"}})
    )
    assert found["fs"].startswith("failed")
    assert "{env: {NODE_FUNCTION_ALLOW_BUILTIN: fs}}" in found["fs"]
    assert found["node:path"] == [{"a": "object"}]
    assert "URLSearchParams is not defined" in found["Query"].replace("'", "")
    assert found["Set"] == [{"a": "undefined undefined"}]


def test_conditions_go_by_their_own_options(repo):
    def without_options(name, row):
        built = branch(name, row)
        built["parameters"]["conditions"]["options"] = {}
        return built

    loose = {"typeValidation": "loose"}
    holding = [
        without_options("loose", ("1", "number.equals", 1)),
        without_options("any case", ("Red", "string.equals", "rED")),
        branch("no number", ("", "number.empty", 0), version=3),
        branch("zero", ("", "number.equals", 0), version=2, **loose),
        branch("any text", ("false", "boolean.true", False), version=1, **loose),
    ]
    failing = [
        branch("unknown", (False, "boolean.notTrue", False)),
        branch("of another type", ("b", "string.gt", "a")),
        branch("not zero", ("", "number.equals", 0), version=3, **loose),
        branch("read as false", ("false", "boolean.true", False), version=2, **loose),
        branch("goes on", ("x", "number.gt", 0)) | {"onError": "continueRegularOutput"},
    ]
    found = outputs(each_after_start(repo, holding + failing, ONE))
    assert found == {each["name"]: {"true": ONE, "false": []} for each in holding} | {
        each["name"]: {"true": [], "false": ONE} for each in failing
    }


def test_an_if_that_always_gives_an_item_gives_it_as_true(repo):
    never = branch("If", (1, "number.gt", 2)) | {"alwaysOutputData": True}
    assert outputs(each_after_start(repo, [never], ONE)) == {"If": {"true": [{}], "false": ONE}}


def test_a_dropped_link_fails_the_node_that_needs_it(repo):
    nodes = [start(), code("Three", "return [{}, {}, {}];")]
    nodes.append(fields("Reads", {"n": "={{ $('Start').item.json.n }}"}))
    result = replayed(repo, workflow(nodes), {"e": an_eval(None, {"Start": ONE * 2})})["e"]
    assert (result["outcome"], "has to set `pairedItem`" in result["reason"]) == ("failed", True)


def test_expressions_have_functions_of_their_own(repo):
    expected = {
        "max(1, 6)": 6,
        "min(1, 6)": 1,
        "average(1, 6)": 3.5,
        "zip(['a'], [1])": {"a": 1},
        "numberList(3, 1)": [3, 2, 1],
        "not(0)": True,
        "[4].map((max) => max)": [4],
    }
    values = {f"f{i}": (f"={{{{ {source} }}}}", "any") for i, source in enumerate(expected)}
    [item] = outputs(each_after_start(repo, [fields("Set", values)], ONE))["Set"]
    assert list(item.values()) == list(expected.values())


@pytest.mark.parametrize(
    ("kind", "example", "reply"),
    [
        ("ai.chainLlm", {"output": {"stars": 1}}, {"output": {"output": {"stars": 5}}}),
        ("ai.chainLlm", {"stars": 1}, {"output": {"stars": 5, "more": 1}, "beside": 1}),
        ("ai.agent", {"stars": 1}, {"stars": 5}),
    ],
)
def test_a_parser_gives_one_output_with_the_fields_of_its_schema(repo, model, kind, example, reply):
    model.respond = json.dumps(reply)
    schema = {"jsonSchemaExample": json.dumps(example)}
    parser = node("Parser", "ai.outputParserStructured", 1.3, schema)
    flow = served(node("AI", kind, 1.7, ASK | {"hasOutputParser": True}), chat_model(), parser)
    assert result_of(repo, model, flow)["output"] == [{"output": {"stars": 5}}]


def test_a_backup_that_adds_a_folder_is_read(repo):
    flow = workflow([start(), code("Code", "return items;")])
    repo.commit({"n8n/a1/first.json": flow, "n8n/b2/second.json": flow})
    repo.evalbot("init")
    repo.write({"n8n/c3/third.json": flow, "evals/third/e.yaml": an_eval("Code", {"Start": ONE})})
    assert repo.run("--sandbox", "local").evals["e"]["output"] == ONE
