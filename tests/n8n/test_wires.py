"""What the evals of single nodes cannot show: wires, and nodes that a fixture hides."""

import pytest

from tests.n8n.building import (
    FILE,
    an_eval,
    branch,
    chat_model,
    code,
    conditions,
    fields,
    node,
    start,
    workflow,
)
from tests.support.repos import settings

NODES = [
    start(),
    branch("Big", ("={{ $json.amount }}", "number.gt", 100)),
    fields("Review", {"route": "review"}),
    fields("Pay", {"route": "pay"}),
]
WIRED = [("Start", "Big"), ("Big", "Review", 0), ("Big", "Pay", 1)]
SWAPPED = [("Start", "Big"), ("Big", "Review", 1), ("Big", "Pay", 0)]
CUT = [("Start", "Big"), ("Big", "Pay", 1)]
BIG, SMALL = [{"amount": 900}], [{"amount": 9}]
EITHER = {"Start": BIG, "Big": {"true": BIG, "false": SMALL}}
ONE_EACH = {
    "big": an_eval("Big", {"Start": BIG}, [{"path": "true[0].amount", "equals": 900}]),
    "review": an_eval("Review", EITHER, [{"path": "[0].route", "equals": "review"}]),
    "pay": an_eval("Pay", EITHER, [{"path": "[0].route", "equals": "pay"}]),
}


def checked(repo, evals, before, after, server=None):
    files = {f"evals/flow/{name}.yaml": each for name, each in evals.items()}
    repo.commit(files | {FILE: before, "evalbot.yaml": settings(server)})
    ran = repo.write({FILE: after}).check("--no-fix")
    assert not ran.json["problems"], ran.text
    return ran


def uncovered(ran):
    return {step["step"]: step["why"] for step in ran.json["uncovered"]}


@pytest.mark.parametrize(("wires", "steps"), [(SWAPPED, ["Review", "Pay"]), (CUT, ["Review"])])
def test_evals_of_single_nodes_do_not_cover_a_wire(repo, wires, steps):
    found = uncovered(checked(repo, ONE_EACH, workflow(NODES, WIRED), workflow(NODES, wires)))
    assert sorted(found) == sorted(steps)
    assert all("its wire from `Big`" in why for why in found.values())


def whole(items, route):
    return an_eval(None, {"Start": items}, [{"path": "[0].route", "equals": route}])


def test_an_eval_of_the_workflow_covers_the_wires_that_it_passes_through(repo):
    before, after = workflow(NODES, CUT), workflow(NODES, WIRED)
    assert list(uncovered(checked(repo, {"small": whole(SMALL, "pay")}, before, after))) == [
        "Review"
    ]
    ran = checked(repo, {"big": whole(BIG, "review")}, before, after)
    assert (uncovered(ran), ran.code) == ({}, 0)


@pytest.mark.parametrize("wires", [SWAPPED, CUT])
def test_it_catches_a_wrong_wire(repo, wires):
    evals = {"big": whole(BIG, "review")}
    ran = checked(repo, evals, workflow(NODES, WIRED), workflow(NODES, wires))
    assert (ran.only["verdict"], ran.code) == ("regression", 1)


def test_a_rule_that_moves_under_a_wire_changes_the_node_at_its_end(repo):
    def flow(*names):
        rules = [
            {
                "conditions": conditions(("={{ $json.to }}", "string.equals", name)),
                "outputKey": name,
            }
            for name in names
        ]
        switch = node("Which", "switch", 3.2, {"rules": {"values": rules}})
        wires = [("Start", "Which"), ("Which", "Pay", 0)]
        return workflow([start(), switch, fields("Pay", {"route": "pay"})], wires)

    given = {"Which": {"pay": [{"to": "pay"}]}}
    evals = {"pay": an_eval("Pay", given, [{"path": "[0].route", "equals": "pay"}])}
    ran = checked(repo, evals, flow("pay", "review"), flow("review", "pay"))
    assert (ran.only["id"], ran.only["blocks"], ran.code) == ("flow/pay", True, 1)


def agent(memory=True, url="https://shop.invalid", description="Finds orders", **options):
    tool = node("Find", "ai.toolHttpRequest", 1.1, {"url": url, "toolDescription": description})
    asking = node("AI", "ai.agent", 2, {"promptType": "define", "text": "Hi"})
    nodes = [start(), asking, chat_model(**options), tool, node("Memory", "ai.memoryBufferWindow")]
    wires = [("Start", "AI"), ("Model", "AI", "ai_languageModel"), ("Find", "AI", "ai_tool")]
    if memory:
        return workflow(nodes, [*wires, ("Memory", "AI", "ai_memory")])
    return workflow(nodes[:-1], wires)


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"memory": False}, "`Memory`"),
        ({"url": "htps://typo"}, "`Find`"),
        ({"baseURL": "https://typo.invalid"}, "`baseURL` of `Model`"),
        ({"description": "Looks up an order"}, None),
        ({"temperature": 0}, None),
    ],
    ids=str,
)
def test_what_no_replay_uses_is_uncovered(repo, model, change, what):
    evals = {"e": an_eval("AI", {"Start": BIG}, [{"path": "[0].output", "equals": "ok"}])}
    ran = checked(repo, evals, agent(), agent(**change), model)
    assert ran.only["verdict"] == "passed"
    assert uncovered(ran).get("AI") == (what and f"{what} changed, which no replay uses")


def test_a_node_behind_a_fixture_is_uncovered(repo):
    def flow(total):
        summing = code("Sum", f"return [{{json: {{total: {total}}}}}]")
        return workflow(
            [
                start(),
                summing,
                node("Merge", "merge", 3),
                fields("Say", {"say": "={{ $json.total }}"}),
            ]
        )

    evals = {
        "e": an_eval(
            None, {"Start": BIG, "Merge": [{"total": 1}]}, [{"path": "[0].say", "equals": "1"}]
        )
    }
    ran = checked(repo, evals, flow(1), flow(2))
    assert ran.only["verdict"] == "passed"
    assert "none has a check that could see" in uncovered(ran)["Sum"]
