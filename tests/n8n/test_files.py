"""Which files load, under which names, and what is said of those that do not."""

import json

import pytest

from evalbot.loading.loader import Loader
from evalbot.repo.working_tree import WorkingTree
from tests.n8n.building import FILE, an_eval, code, fields, node, outputs, replayed, start, workflow
from tests.support.repos import settings

DOUBLE = code("Double", "return items.map(({json}) => ({n: json.n * 2}));")
FLOW = workflow([start(), DOUBLE])


def loaded(repo):
    return Loader().load(WorkingTree(repo.root, None))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (json.dumps(FLOW, indent=1)[:-40], "not valid JSON"),
        ("", "it is empty"),
        (json.dumps(FLOW) + "\nSee the docs {}", "flow.json:2: not valid JSON"),
        (workflow([start(), DOUBLE, DOUBLE]), "two nodes are named `Double`; the first is on line"),
        (workflow([start(), DOUBLE | {"parameters": [1]}]), "`parameters` of `Double` must be a"),
        (workflow([start(), DOUBLE | {"type": None}]), "`Double` needs a `type`"),
        (FLOW | {"nodes": [start(), {"type": "n8n-nodes-base.set"}]}, "a node needs a `name`"),
        (workflow([start(), DOUBLE | {"typeVersion": "new"}]), "`typeVersion` of `Double` must be"),
        (workflow([DOUBLE | {"typeVersion": 10**400}]), "`typeVersion` of `Double` must be"),
        (workflow([DOUBLE | {"position": [10**400, 0]}, DOUBLE]), "two nodes are named"),
        (FLOW | {"connections": [1]}, "connections: must be a mapping"),
        (FLOW | {"connections": {"Start": {"main": [{"node": "Double"}]}}}, "Start.main: each"),
        ([FLOW, 7], "[1]: is not a workflow"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(repo, content, words):
    ran = repo.write({FILE: content}).evalbot("lint")
    assert ran.code == 2
    assert f"{FILE}:" in ran.text
    assert words in ran.text


def test_a_version_or_an_input_in_quotes_is_that_number(repo):
    flow = workflow([start(), node("Both", "merge", "3.1")])
    flow["connections"]["Start"]["main"][0][0]["index"] = "1"
    both = loaded(repo.write({FILE: flow})).workflows["flow"].graph.nodes["Both"]
    assert (both.version, [tuple(wire) for wire in both.wires]) == (3.1, [("Start", 0, 1)])


def test_a_wire_to_or_from_a_missing_node_is_a_warning(repo):
    flow = workflow(
        [start(), DOUBLE], [("Start", "Double"), ("Double", "Gone"), ("Lost", "Double")]
    )
    assert outputs(replayed(repo, flow, {"e": an_eval("Double", {"Start": [{"n": 1}]})})) == {
        "e": [{"n": 2}]
    }
    first, second = repo.evalbot("lint", "--json").json["warnings"]
    assert first.startswith(f"{FILE}:")
    assert "the wire from `Double` to `Gone` is passed over: no `Gone`" in first
    assert "no `Lost`" in second


def test_a_node_in_a_loop_is_replayed_alone_and_in_a_whole_run(repo):
    wires = [("Start", "Loop"), ("Loop", "Double", 1), ("Double", "Loop")]
    flow = workflow([start(), node("Loop", "splitInBatches", 3), DOUBLE], wires)
    evals = {
        "alone": an_eval("Double", {"Loop": [{"n": 2}]}),
        "named": an_eval("Double", {"Loop": {"loop": [{"n": 3}], "done": [{"n": 9}]}}),
        "whole": an_eval(None, {"Start": [{"n": 2}]}),
    }
    found = outputs(replayed(repo, flow, evals))
    assert (found["alone"], found["named"]) == ([{"n": 4}], [{"n": 6}])
    assert found["whole"] == {"done": [{"n": 4}], "loop": [{"n": 2}]}


@pytest.mark.parametrize("name", ['It\'s "ok" 🎉 a/b\\c: d', "__proto__ "])
def test_any_name_can_be_a_step_a_fixture_and_a_selector(repo, name):
    reader = f"{name} 2"
    source = f"return [{{got: $({json.dumps(name)}).first().json.n}}];"
    flow = workflow([start(name), fields("Between", {}), code(reader, source)])
    replayed(repo, flow, {"e": an_eval(reader, {name: [{"n": 5}], "Between": [{}]})})
    assert repo.run(f"flow:{reader}").only["output"] == [{"got": 5}]
    repo.write({"evals/flow/e.yaml": an_eval(reader, {"Between": [{}]})})
    assert repo.run().only["fit"] == "stale"


def test_a_list_of_workflows_names_each_after_its_own_name(repo):
    many = [FLOW | {"name": "Daily Sync!"}, FLOW | {"name": ""}]
    repo.write({"workflows/all.json": many, "workflows/one.json": [FLOW]})
    assert list(loaded(repo).workflows) == ["all.daily-sync", "all.2", "one"]


def test_a_file_with_a_colon_in_its_name_can_be_addressed(repo):
    repo.write({"workflows/hr-1: push.json": FLOW, "evalbot.yaml": settings()})
    repo.write({"evals/hr-1: push/e.yaml": an_eval("Double", {"Start": [{"n": 1}]})})
    assert repo.run("hr-1: push:Double").only["outcome"] == "passed"


def test_other_json_files_are_passed_over(repo):
    others = {
        "workflows/package.json": {"name": "x"},
        "workflows/list.json": [1, 2],
        "workflows/graph.json": {"nodes": [{"type": "box"}], "connections": {}},
        "workflows/tsconfig.json": '{\n  // Strict.\n  "strict": true,\n}\n',
    }
    project = loaded(repo.write(others | {FILE: FLOW}))
    assert (list(project.workflows), project.problems) == (["flow"], [])


def test_init_finds_n8n_files_anywhere_and_writes_no_example(repo):
    dated = workflow([start(), code("Today", "return [{day: $now.toISODate()}];")])
    repo.write(
        {
            "ops/n8n/a.json": FLOW | {"pinData": {"Start": [{"json": {"n": 1}}]}},
            "ops/n8n/package.json": {"name": "x"},
            "b/workflow.json": dated,
            "c/fine.json": FLOW,
            "c/cut.json": json.dumps(FLOW)[:-9],
            "c/ci.json": {"steps": {"build": "make"}},
            "d/e/f/a.json": FLOW,
            "node_modules/x/sample.json": FLOW,
        }
    )
    said = repo.evalbot("init").text
    project = loaded(repo)
    assert (sorted(project.workflows), project.evals, project.problems) == (
        ["b", "f.a", "fine", "n8n.a"],
        {},
        [],
    )
    assert "Left out c/cut.json:1: not valid JSON" in said
    assert "`evalbot draft n8n.a:Double`" in said
    assert "luxon" in project.settings.sandbox.setup[0]


def test_init_keeps_settings_and_says_what_to_add(repo):
    repo.write({"flows/a.json": FLOW, "evalbot.yaml": "concurrency: 2\n"})
    assert "Add to `workflows` in evalbot.yaml: flows/*.json" in repo.evalbot("init").text
    assert repo.read("evalbot.yaml") == "concurrency: 2\n"


def test_a_new_namesake_takes_over_no_evals(repo):
    doubles = an_eval("Double", {"Start": [{"n": 1}]})
    patterns = settings(workflows=["**/*.json"])
    repo.write({"evalbot.yaml": patterns, "data/sync.json": {}, "evals/sync/e.yaml": doubles})
    repo.commit({"z/flows/sync.json": FLOW})
    assert list(loaded(repo).workflows) == ["sync"]
    repo.write({"a/flows/sync.json": FLOW, "b/sync/workflow.json": FLOW})
    assert sorted(loaded(repo).workflows) == ["a.flows.sync", "b.sync", "z.flows.sync"]
    ran = repo.check()
    assert (ran.code, ran.only["fit"]) == (1, "orphaned")
