"""A workflow that calls another one of the repository."""

import pytest

from evalbot.loading import sides
from tests.n8n.building import (
    FILE,
    an_eval,
    chat_model,
    code,
    fields,
    node,
    replayed,
    start,
    workflow,
)
from tests.support.model_server import UseTools
from tests.support.repos import settings

SUB = "workflows/double.json"
TWO = [{"n": 1, "other": "a"}, {"n": 2, "other": "b"}]
PICKED = {"__rl": True, "mode": "list", "value": "W2", "cachedResultName": "Double"}
DOUBLE = "return $input.all().map((item, i) => ({json: {n: item.json.n * 2}, pairedItem: i}))"


def entrance(*names):
    declared = {"workflowInputs": {"values": [{"name": name} for name in names]}}
    parameters = declared if names else {"inputSource": "passthrough"}
    return node("Called", "executeWorkflowTrigger", 1.1, parameters)


def sub(*nodes, **more):
    nodes = nodes or (entrance(), code("Work", DOUBLE))
    return workflow(nodes, **({"name": "Double", "id": "W2"} | more))


def call(**parameters):
    return node("Call it", "executeWorkflow", 1.2, {"workflowId": PICKED} | parameters)


def run(repo, called, *nodes, **keys):
    repo.write({SUB: called})
    flow = workflow([start(), *(nodes or [call()])])
    return replayed(repo, flow, {"e": an_eval(None, {"Start": TWO}, **keys)})["e"]


def test_its_items_stay_linked_to_the_callers(repo):
    backwards = sub(entrance(), code("Start", f"{DOUBLE}.reverse()"))
    after = fields("After", {"seen": "={{ $json.n }}{{ $('Start').item.json.other }}"})
    assert run(repo, backwards, call(), after)["output"] == [{"seen": "4b"}, {"seen": "2a"}]


def test_it_gets_the_fields_that_it_declares_for_all_items_or_for_each(repo):
    called = sub(entrance("n", "size"), code("Work", "return {got: $input.all().map(i => i.json)}"))
    mapping = {"value": {"n": "={{ $json.n + 10 }}"}, "schema": [{"id": "n", "type": "number"}]}
    got = [{"n": 11, "size": None}, {"n": 12, "size": None}]
    assert run(repo, called, call(workflowInputs=mapping))["output"] == [{"got": got}]
    each = run(repo, called, call(workflowInputs=mapping, mode="each"))
    assert each["output"] == [{"got": [item]} for item in got]
    wrong = run(repo, called, call(workflowInputs=mapping | {"value": {"n": "7"}}))
    assert "the input `n` needs the type number" in wrong["reason"]


def test_its_calls_are_the_callers_and_its_response_goes_nowhere(repo):
    called = sub(entrance(), node("Tell", "slack", 2), node("Answer", "respondToWebhook", 1))
    result = run(repo, called, expect=[{"called": "Tell", "times": 2}])
    assert [each["tool"] for each in result["calls"]] == ["Call_it", "Tell", "Tell"]
    assert result["outcome"] == "passed"


def test_its_failure_names_the_node_unless_nobody_waits(repo):
    called = sub(entrance(), code("Work", "throw new Error('no')"))
    assert run(repo, called)["reason"] == "`Call it`: `double:Work`: Error: no (line 1)"
    assert run(repo, called, call(options={"waitForSubWorkflow": False}))["output"] == TWO


def test_it_is_found_by_name_too_and_a_stub_answers_for_it(repo):
    assert run(repo, sub(id=None))["output"] == [{"n": 2}, {"n": 4}]
    missing = run(repo, sub(id="W3", name="Other"))
    assert "not in the repository; add a stub to the eval: `stubs: {Call_it:" in missing["reason"]
    assert run(repo, sub(), stubs={"Call_it": {"returns": {"n": 0}}})["output"] == [{"n": 0}]


def test_endless_recursion_fails(repo):
    called = sub(entrance(), call(workflowId="={{ $workflow.id }}"))
    assert "call each other more than 30 deep" in run(repo, called)["reason"]


def test_an_agent_calls_it_as_a_tool(repo, model):
    model.respond = lambda r: r.tool_answers[0] if r.tool_answers else UseTools(("Twice", {"x": 4}))
    mapping = {"value": {"n": "={{ $fromAI('x', 'A number', 'number') }}"}}
    tool = node("Twice", "ai.toolWorkflow", 2.2, {"workflowId": PICKED, "workflowInputs": mapping})
    agent = node("AI", "ai.agent", 2, {"promptType": "define", "text": "Go"})
    wires = [("Start", "AI"), ("Twice", "AI", "ai_tool"), ("Model", "AI", "ai_languageModel")]
    repo.write({SUB: sub()})
    flow = workflow([start(), agent, tool, chat_model()], wires)
    result = replayed(repo, flow, {"e": an_eval("AI", {"Start": [{}]})}, model)["e"]
    assert result["output"] == [{"output": '[{"n": 8}]'}]


@pytest.mark.parametrize("changed", [SUB, FILE])
def test_a_change_to_either_selects_the_caller_in_a_later_check_too(repo, monkeypatch, changed):
    monkeypatch.setattr(sides, "FEWEST_EVALS_WORTH_NOTES", 0)
    case = an_eval(None, {"Start": TWO}, [{"path": "[1].n", "equals": 4}])
    files = {FILE: workflow([start(), call()]), SUB: sub(), "evalbot.yaml": settings()}
    repo.commit(files | {"evals/flow/e.yaml": case})
    assert repo.check().json["evals"] == []
    edits = {
        SUB: sub(entrance(), code("Work", DOUBLE.replace("* 2", "* 3"))),
        FILE: workflow([start(), call(mode="each")]),
    }
    repo.write({changed: edits[changed]})
    report = repo.check("--no-fix").json
    assert [r["outcome"] for r in report["evals"]] == ["failed" if changed == SUB else "passed"]
    assert [s["because"] for s in report["steps"] if s["workflow"] == "flow"] == [[changed]]
