"""Which node runs when, and on which items, in a whole workflow."""

from urllib.parse import unquote

import pytest

from evalbot.n8n.replay import nodes as node_runs
from tests.n8n.building import (
    FILE,
    an_eval,
    branch,
    code,
    fields,
    node,
    replayed,
    start,
    workflow,
)
from tests.support.repos import settings

V1 = {"executionOrder": "v1"}
THREE = [{"n": 1}, {"n": 2}, {"n": 3}]


def run(repo, nodes, wires=None, fixtures=None, order=V1, **keys):
    flow = workflow([start(), *nodes], wires, settings=order)
    keys.setdefault("stubs", {"http.request": {"returns": {}}})
    return replayed(repo, flow, {"e": an_eval(None, {"Start": THREE} | (fixtures or {}), **keys)})[
        "e"
    ]


def telling(name, y=0):
    source = f"await helpers.httpRequest({{url: 'http://a.test/{name}'}}); return $input.all();"
    return code(name, source, position=[0, y])


def told(result):
    return [unquote(call["args"]["url"]).rpartition("/")[2] for call in result["calls"]]


def loop(version=3, **parameters):
    return node("Loop", "splitInBatches", version, parameters)


FORKED = [("Start", "Low"), ("Start", "High"), ("Low", "Low 2"), ("High", "High 2")]


def forked(low=100):
    return [telling("Low", low), telling("High", 50), telling("Low 2"), telling("High 2")]


@pytest.mark.parametrize(
    ("order", "names"),
    [(V1, ["High", "High 2", "Low", "Low 2"]), ({}, ["Low", "High", "Low 2", "High 2"])],
)
def test_the_order_of_branches(repo, order, names):
    assert told(run(repo, forked(), FORKED, order=order)) == names


@pytest.mark.parametrize(
    ("low", "order", "selected"), [(900, V1, False), (0, V1, True), (100, {}, True)]
)
def test_a_move_selects_only_if_it_changes_the_order(repo, low, order, selected):
    files = {"evals/flow/e.yaml": an_eval(None, {"Start": THREE}), "evalbot.yaml": settings()}
    repo.commit(files | {FILE: workflow([start(), *forked()], FORKED, settings=V1)})
    repo.write({FILE: workflow([start(), *forked(low)], FORKED, settings=order)})
    assert bool(repo.check("--no-fix").json["evals"]) == selected


AROUND = [("Start", "Loop"), ("Loop", "Work", 1), ("Work", "Loop"), ("Loop", "End", 0)]


def test_a_loop_takes_batches_and_keeps_links(repo):
    work = code("Work", "return {pass: $runIndex, left: !$('Loop').context.noItemsLeft};", True)
    end = code("End", "return {...$json, n: $('Start').item.json.n};", each=True)
    assert run(repo, [loop(batchSize=2), work, end], AROUND)["output"] == [
        {"pass": 0, "left": True, "n": 1},
        {"pass": 0, "left": True, "n": 2},
        {"pass": 1, "left": False, "n": 3},
    ]


def test_another_node_is_seen_by_its_last_run(repo):
    seen = "[$('Work').all(), $('Work').all(0, 0)].map((items) => items[0].json.n)"
    nodes = [loop(), telling("Work"), code("End", f"return {{seen: {seen}}};")]
    result = run(repo, nodes, AROUND)
    assert (result["output"], told(result)) == ([{"seen": [3, 1]}], ["Work"] * 3)


def test_the_first_version_loops_until_its_context_says_so(repo):
    done = branch("Done?", ('={{ $node["Loop"].context["noItemsLeft"] }}', "boolean.true", ""))
    wires = [("Start", "Loop"), ("Loop", "Work"), ("Work", "Done?"), ("Done?", "Loop", 1)]
    nodes = [loop(1, batchSize=1), telling("Work"), done, telling("End")]
    result = run(repo, nodes, [*wires, ("Done?", "End", 0)])
    assert (told(result), result["output"]) == (["Work"] * 3 + ["End"], [{"n": 3}])


def test_a_fixture_in_a_loop_stands_for_each_pass(repo):
    nodes = [loop(), node("Work", "unknownType"), node("End", "noOp")]
    assert run(repo, nodes, AROUND, {"Work": [{"ok": 1}]})["output"] == [{"ok": 1}] * 3


def test_a_fixture_of_the_loop_itself_is_given_once(repo):
    nodes = [loop(), telling("Work"), telling("End")]
    result = run(repo, nodes, AROUND, {"Loop": {"loop": THREE, "done": THREE}})
    assert sorted(told(result)) == ["End", "Work"]


def test_a_wire_that_goes_back(repo):
    more = code("More", "return {n: $input.first().json.n * 2};")
    small = branch("Small?", ("={{ $json.n }}", "number.lt", 10))
    wires = [("Start", "More"), ("More", "Small?"), ("Small?", "More", 0), ("Small?", "End", 1)]
    assert run(repo, [more, small, node("End", "noOp")], wires)["output"] == [{"n": 16}]


def test_an_endless_loop_fails(repo):
    wires = [("Start", "A"), ("A", "B"), ("B", "A")]
    result = run(repo, [node("A", "noOp"), node("B", "noOp")], wires)
    assert result["outcome"] == "failed"
    assert f"`A`: its loop had not ended after {node_runs.MOST_RUNS:,} passes" in result["reason"]


def test_a_node_runs_once_for_each_wire(repo):
    odd = branch("Odd?", ("={{ $json.n % 2 }}", "number.equals", 1))
    count = code("Count", "return {count: $input.all().length, run: $runIndex};")
    wires = [("Start", "Odd?"), ("Odd?", "Count", 0), ("Odd?", "Count", 1)]
    output = run(repo, [odd, count], wires, order={})["output"]
    assert output == [{"count": 2, "run": 0}, {"count": 1, "run": 1}]


def test_a_link_that_code_drops_fails_the_reader(repo):
    reader = fields("Read", {"n": "={{ $('Start').item.json.n }}"})
    result = run(repo, [code("Two", "return [{a: 1}, {a: 2}];"), reader])
    assert result["outcome"] == "failed"
    assert "has to set `pairedItem`" in result["reason"]


def test_an_item_from_several_has_no_one_origin(repo):
    joined = code("Join", "return [{json: {}, pairedItem: [{item: 0}, {item: 1}]}];")
    result = run(repo, [joined, fields("Read", {"n": "={{ $('Start').item.json.n }}"})])
    assert "it is linked to several" in result["reason"]


def test_always_output_data_fills_the_first_output(repo):
    never = branch("Big?", ("={{ $json.n }}", "number.gt", 9)) | {"alwaysOutputData": True}
    assert run(repo, [never])["output"] == {"true": [{}], "false": THREE}


def test_a_node_that_goes_on_after_a_refused_result_hands_on_its_input(repo):
    wrong = code("Wrong", "return 5;", onError="continueRegularOutput")
    assert run(repo, [wrong, node("End", "noOp")])["output"] == THREE


def test_an_item_that_is_only_an_error_leaves_by_the_error_output(repo):
    source = "return $json.n === 2 ? {error: 'no'} : $json;"
    output = run(repo, [code("Try", source, True, onError="continueErrorOutput")])["output"]
    assert output == {"success": [{"n": 1}, {"n": 3}], "error": [{"n": 2, "error": "no"}]}


@pytest.mark.parametrize("goes_on", [{}, {"onError": "continueRegularOutput"}])
def test_a_node_is_tried_again(repo, goes_on):
    get = code(
        "Get", "return await this.helpers.httpRequest({url: 'http://a.test/u'});", retryOnFail=True
    )
    stubs = {"http.request": [{"fails": "429"}, {"returns": {"ok": 1}}]}
    result = run(repo, [get | goes_on], stubs=stubs)
    assert (result["output"], told(result)) == ([{"ok": 1}], ["u", "u"])
