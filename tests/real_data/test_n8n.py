"""Real workflows load, and replays give what n8n itself gave."""

import json

from evalbot.documents.document import Document
from evalbot.loading.loader import Loader
from evalbot.repo.working_tree import WorkingTree
from tests.n8n.building import FILE, an_eval, replayed
from tests.support.model_server import UseTools
from tests.support.needs import REAL_DATA, docker_image
from tests.support.repos import settings

# An instance may allow these, so evalbot does not refuse them as this one did.
ALLOWED_BY_SOME = ("all: require", "all: $env")
# The words of n8n's own message are its own.
OTHER_WORDS = {"functionItem": [{"error": "the code returned nothing"}, {"n": 2, "seen": True}]}


def execution(name):
    export = json.loads((REAL_DATA / f"n8n/executions/{name}.json").read_text())
    runs = {node: runs[0] for node, runs in export["data"]["resultData"]["runData"].items()}
    return export["workflowData"], runs


def given(run, output=0):
    return [item["json"] for item in run["data"]["main"][output]]


def test_code_nodes_and_expressions_give_what_n8n_gave(repo):
    flow, runs = execution("code-return-values")
    names = [name for name in runs if name not in ("Start", "Input", *ALLOWED_BY_SOME)]
    fixtures = {"Input": given(runs["Input"])}
    evals = {f"e{index}": an_eval(name, fixtures) for index, name in enumerate(names)}
    results = replayed(repo, flow, evals, sandbox={"mode": "docker", "image": docker_image()})

    ours = {
        r["step"]: r["output"] if r["outcome"] == "passed" else r["outcome"]
        for r in results.values()
    }
    theirs = {
        name: given(runs[name]) if runs[name]["executionStatus"] == "success" else "failed"
        for name in names
    }
    assert len(theirs) == 32
    assert ours == theirs | OTHER_WORDS


def answer_as_recorded(request):
    if request.system == "Classify the ticket as billing or shipping.":
        is_late = "late" in request.prompt
        return json.dumps(
            {"output": {"category": "shipping" if is_late else "billing", "urgent": is_late}}
        )
    if not request.tools:
        assert request.prompt == "Summarise: My invoice shows the same charge twice."
        return "The customer was charged twice and asks for a corrected invoice."
    assert request.prompt == "Where is order A-1001? It is two weeks late."
    if not request.tool_answers:
        return UseTools(("lookup_order", {"order_id": "A-1001"}))
    return "Order A-1001 has shipped and should arrive on 4 March. Its tracking code is TRK-42."


def test_a_whole_run_with_ai_nodes_gives_what_n8n_gave(repo, model):
    flow, runs = execution("ticket-triage")
    model.respond = answer_as_recorded
    ends = ["Agent v2", "Agent v3", "Summary v1", "Summary v2"]
    evals = {
        end: an_eval(None, {"Start": [{}]} | {other: None for other in ends if other != end})
        for end in ends
    }
    evals["if"] = an_eval("Shipping?", {"Classify": given(runs["Classify"])})
    evals["chain"] = an_eval("Classify", {"Text säubern": given(runs["Text säubern"])})
    ours = {name: result["output"] for name, result in replayed(repo, flow, evals, model).items()}

    for name in ("Agent v2", "Summary v1"):
        assert ours[name] == given(runs[name])
    assert ours["chain"] == given(runs["Classify"])
    assert ours["if"] == {"true": given(runs["Shipping?"]), "false": given(runs["Shipping?"], 1)}
    [response] = given(runs["Summary v2"])
    del response["output"][0]["id"]
    assert ours["Summary v2"] == [response]
    [theirs], [own] = given(runs["Agent v3"]), ours["Agent v3"]
    assert own["output"] == theirs["output"]
    [their_step], [own_step] = theirs["intermediateSteps"], own["intermediateSteps"]
    assert json.loads(own_step["observation"]) == json.loads(their_step["observation"])
    assert own_step["action"]["toolInput"] == their_step["action"]["toolInput"]
    found = runs["Order tool"]["data"]["ai_tool"][0][0]["json"]["response"]
    assert [found] in [request.tool_answers for request in model.requests]
    assert {request.model for request in model.requests} == {"gpt-4o-mini"}


def test_every_real_workflow_loads_and_moving_its_nodes_changes_no_step(repo):
    paths = sorted((REAL_DATA / "n8n/workflows").glob("*.json"))
    repo.commit({f"workflows/{path.name}": path.read_bytes() for path in paths})
    project = Loader().load(WorkingTree(repo.root, None))
    assert (len(project.workflows), project.problems) == (62, [])
    for path in paths:
        flow = json.loads(path.read_bytes())
        flow["nodes"] = [n | {"position": [-i, i * i]} for i, n in enumerate(flow["nodes"][::-1])]
        repo.write({f"workflows/{path.name}": flow})
    # But for an agent whose sub-workflow now runs its branches in another order.
    assert [(s["workflow"][:4], s["step"]) for s in repo.check().json["steps"]] == [
        ("1378", "AI Agent")
    ]


def test_an_execution_is_imported_made_into_evals_and_forked(repo, model):
    path = REAL_DATA / "n8n/executions/ticket-triage.json"
    repo.write(
        {FILE: json.loads(path.read_text())["workflowData"], "evalbot.yaml": settings(model)}
    )
    assert repo.evalbot("import", path).code == 0
    for name, step in {"code": "Text säubern", "if": "Shipping?", "agent": "Agent v2"}.items():
        assert repo.evalbot("make", "@1", step, "--name", name).code == 0
    agent = Document("agent.yaml", repo.read("evals/flow/agent.yaml")).parse()[0]
    assert "lookup_order" in [check.get("called") for check in agent["expect"]]
    assert "stubs" not in agent
    assert repo.run("flow/code", "flow/if").json["totals"]["passed"] == 2
    run_id = next(
        r["id"] for r in repo.evalbot("runs", "--json").json["runs"] if r["kind"] == "recorded"
    )
    forked = repo.evalbot("fork", run_id, "Summary v1", "--model", "default", "--json").json["run"]
    assert forked["steps"]["Summary v1"]["output"][0]["message"]["content"] == "ok"
