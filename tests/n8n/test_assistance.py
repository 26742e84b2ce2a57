"""Runs, drafts, decisions, mutants and fixes on n8n files."""

import json

import pytest

from evalbot.documents.document import Document
from tests.n8n.building import (
    FILE,
    an_eval,
    branch,
    chat_model,
    code,
    fields,
    node,
    start,
    workflow,
)
from tests.support.github_events import pull_request
from tests.support.github_server import GitHub
from tests.support.records import recorded
from tests.support.repos import settings
from tests.support.runner import Job

PRICE = """\
const total = $json.total;
const shipping = total >= 50 ? 0 : 5;
return {due: total + shipping, note: "Thanks"};"""
NODES = [
    start(),
    fields("Order", {"total": ("={{ $json.body.total }}", "number")}),
    code("Price", PRICE, each=True),
    node("Merge", "merge", 3),
    node("Tell", "slack", 2),
]
FLOW = workflow(NODES, pinData={"Start": [{"json": {"body": {"total": 50}}}]})


def price(total, due):
    return an_eval("Price", {"Order": [{"total": total}]}, [{"path": "[0].due", "equals": due}])


@pytest.fixture
def shop(repo):
    evals = {"evals/flow/free.yaml": price(50, 50), "evals/flow/small.yaml": price(10, 15)}
    repo.commit({FILE: FLOW, "evalbot.yaml": settings()} | evals)
    return repo


def written(repo, eval_id):
    return Document("e.yaml", repo.read(f"evals/{eval_id}.yaml")).parse()[0]


def test_from_init_to_a_pull_requests_comment(repo, tmp_path):
    repo.write({"n8n/flow.json": FLOW}).evalbot("init")
    repo.write({"evalbot.yaml": repo.read("evalbot.yaml") + "sandbox: {mode: local}\n"})
    [step] = repo.evalbot("draft", "--json").json["steps"]
    [draft] = step["drafts"]
    assert draft["passes"]
    assert draft["killed"] == draft["mutants"] > 5
    assert repo.evalbot("decide", "flow/price", "accept").code == 0
    repo.commit()
    edited = repo.read("n8n/flow.json").replace(">= 50", "> 50").replace("total;", "total ?? 0;")
    with GitHub(repo) as github:
        done = Job(
            tmp_path / "runner", github, pull_request(github, {"n8n/flow.json": edited})
        ).evalbot()
    change, fix = github.comments[0]["body"].split("Proven fix: fixes 1 of 1, breaks 0")
    assert (done.code, "Do not merge: 1 regression" in change) == (1, True)
    assert "\n-const total = $json.total;\n" in change
    assert (
        "\n-const shipping = total > 50 ? 0 : 5;\n+const shipping = total >= 50 ? 0 : 5;\n" in fix
    )
    assert "\\n" not in change + fix


def test_candidates_are_nodes_that_can_be_replayed_and_matter(repo):
    nodes = [*NODES[:3], branch("Big?"), code("Constant", "return [{a: 1}];"), NODES[4]]
    found = repo.write({FILE: workflow(nodes)}).evalbot("decisions", "--json").json["decisions"]
    assert {d["step"]: d["why"].partition("and ")[2] for d in found} == {
        "Price": "feeds the conditions of `Big?`"
    }


def test_pinned_data_is_a_run_to_make_an_eval_from(shop):
    [run] = shop.evalbot("runs", "--json").json["runs"]
    assert run["source"] == f"{FILE}#pinData"
    assert shop.evalbot("make", run["id"], "Price", "--name", "made").code == 0
    made = written(shop, "flow/made")
    assert made["steps"] == {"Order": {"output": [{"total": 50}]}}
    assert made["expect"] == [{"equals": [{"due": 50, "note": "Thanks"}]}]
    assert shop.run("flow/made").code == 0


def test_a_node_in_the_way_of_pinned_data_is_named(shop):
    shop.write({FILE: FLOW | workflow([start(), node("Sheet", "googleSheets"), *NODES[1:]])})
    [step] = shop.evalbot("draft", "flow:Price", "--json").json["steps"]
    assert "pin the output of `Sheet` too" in step["error"]
    assert "`Sheet` may read from its service" in shop.evalbot("exec", "flow").text


def test_an_ai_node_is_drafted_from_pinned_data(repo, model):
    checks = "name: label\nexpect: [{path: '[0].text', contains: billing}]"
    model.respond = lambda r: checks if "regression test" in (r.system or "") else "billing"
    chain = node("Label", "ai.chainLlm", 1.7, {"promptType": "define", "text": "={{ $json.q }}"})
    wires = [("Start", "Label"), ("Model", "Label", "ai_languageModel")]
    flow = workflow([start(), chain, chat_model()], wires, pinData={"Start": [{"q": "Invoice?"}]})
    repo.write({FILE: flow, "evalbot.yaml": settings(model)})
    [step] = repo.evalbot("draft", "--json").json["steps"]
    assert step["drafts"][0]["passes"]
    assert written(repo, "flow/label")["steps"] == {"Start": {"output": [{"q": "Invoice?"}]}}


def test_an_execution_is_imported_made_into_evals_and_forked(repo, model):
    def ran(kind, item, source=None, **more):
        sources = [{"previousNode": source}] if source else []
        return [{"data": {kind: [[{"json": item, "pairedItem": 0}]]}, "source": sources, **more}]

    nodes = [
        start(),
        code("Trim", "return {chatInput: $json.text.trim()};", each=True),
        node("Agent", "ai.agent", 2),
        chat_model(),
        node("Stock", "ai.toolWorkflow", 2.2),
    ]
    wires = [("Start", "Trim"), ("Trim", "Agent")]
    wires += [("Model", "Agent", "ai_languageModel"), ("Stock", "Agent", "ai_tool")]
    asked = {"ai_tool": [[{"json": {"query": "kettle"}}]]}
    usage = {"tokenUsage": {"promptTokens": 30, "completionTokens": 5}}
    runs = {
        "Start": ran("main", {"text": " Any kettles? "}),
        "Trim": ran("main", {"chatInput": "Any kettles?"}, "Start"),
        "Agent": ran("main", {"output": "Four."}, "Trim"),
        "Model": ran("ai_languageModel", usage, "Agent"),
        "Stock": ran("ai_tool", {"response": "4"}, "Agent", inputOverride=asked),
    }
    export = {"id": 1, "data": {"resultData": {"runData": runs}}}
    repo.write({FILE: workflow(nodes, wires), "evalbot.yaml": settings(model), "e.json": export})
    assert repo.evalbot("import", "e.json").code == 0
    [run] = recorded(repo)
    assert run.steps["Agent"].usage.input_tokens == 30
    for step in ("Trim", "Agent"):
        assert repo.evalbot("make", run.id, step, "--name", step.lower()).code == 0
    agent = written(repo, "flow/agent")
    assert {"called": "Stock"} in agent["expect"]
    assert agent["stubs"] == {"Stock": {"returns": "4"}}
    assert repo.run("flow/trim").only["outcome"] == "passed"
    forked = repo.evalbot("fork", run.id, "Agent", "--model", "default", "--json").json["run"]
    assert forked["steps"]["Agent"]["output"] == [{"output": "ok"}]


def test_an_execution_without_data_says_how_to_get_it(shop):
    ran = shop.write({"e.json": {"id": 7, "workflowId": "x"}}).evalbot("import", "e.json")
    assert (ran.code, "e.json:1: the execution 7 has no data" in ran.text) == (2, True)


def test_a_survivor_has_its_line_in_the_code_and_in_the_file(shop):
    [step] = shop.evalbot("mutate", "--json").json["steps"]
    [note] = [survivor for survivor in step["survivors"] if "Thanks" in survivor["before"]]
    assert (note["line"], note["needs"]) == (3, "needs_check")
    assert '"jsCode"' in shop.read(FILE).split("\n")[note["file_line"] - 1]
    assert step["killed"] > 5


def test_a_stale_eval_is_recaptured_from_pinned_data(shop):
    shop.write({"evals/flow/free.yaml": price(50, 50) | {"steps": {"Start": {"output": [{}]}}}})
    assert shop.evalbot("decide", "flow/free", "recapture").code == 0
    assert written(shop, "flow/free") == price(50, 50)


def test_evals_are_repointed_after_a_rename(shop):
    shop.replace(FILE, '"Price"', '"Cost: all/in"')
    assert "write `step: Cost: all/in`" in shop.check().evals["free"]["reason"]
    assert shop.evalbot("decide", "flow/free", "repoint", "Cost: all/in").code == 0
    assert {result["verdict"] for result in shop.check().json["evals"]} == {"passed"}


@pytest.mark.parametrize(
    ("old", "new"),
    [(">= 50", "> 50"), ('"name": "Price",', '"name": "Price", "disabled": true,')],
)
def test_a_fix_changes_nothing_else_in_the_file(shop, old, new):
    shop.write({FILE: json.dumps(FLOW).encode() + b"\r\n"}).commit()
    kept = (shop.root / FILE).read_bytes().replace(b"Thanks", b"Merci").replace(b'"Flow"', b'"F"')
    shop.write({FILE: kept.replace(old.encode(), new.encode())})
    [fix] = shop.evalbot("fix", "--base", "HEAD", "--apply", "--json").json["fixes"]
    assert (fix["source"], fix["revert"]) == ("hunk", False)
    assert (shop.root / FILE).read_bytes() == kept


def test_a_small_repair_is_written_into_the_json(shop):
    shop.write({"evals/flow/free.yaml": price(50, 55)})
    before = shop.read(FILE)
    [fix] = shop.evalbot("fix", "--base", "HEAD", "--apply", "--json").json["fixes"]
    assert (fix["source"], shop.read(FILE)) == ("mutation", before.replace(">= 50", "> 50"))


def test_the_assistant_sees_and_edits_only_the_nodes_code(shop, model):
    edit = {"path": f"{FILE}#Price/code", "old": "? 0 :", "new": "? (total > 99 ? -7 : 0) :"}
    model.respond = json.dumps({"reason": "", "edits": [edit], "wrong_evals": []})
    shop.commit({"evalbot.yaml": settings(model), FILE: [FLOW]})
    before = shop.write({"evals/flow/large.yaml": price(100, 93)}).read(FILE)
    [fix] = shop.evalbot("fix", "--base", "HEAD", "--apply", "--json").json["fixes"]
    assert (fix["source"], shop.read(FILE)) == ("model", before.replace(edit["old"], edit["new"]))
    assert PRICE in model.requests[0].prompt
    assert "pinData" not in model.requests[0].prompt


def test_in_a_list_of_executions_a_loops_failing_round_is_the_one_recorded(repo):
    def ran(outputs, source=None, **where):
        data = {"main": [[{"json": item} for item in items] for items in outputs]}
        return {"data": data, "source": [{"previousNode": source, **where}] if source else []}

    check = code("Check", "if ($json.n > 1) throw new Error('late');\nreturn [{at: Date.now()}];")
    wires = [("Start", "Loop"), ("Loop", "Check", 1), ("Check", "Loop")]
    flow = workflow([start(), node("Loop", "splitInBatches", 3), check], wires)
    failure = ran([], "Loop", previousNodeOutput=1, previousNodeRun=1)
    runs = {
        "Start": [ran([[{"n": 1}, {"n": 2}]])],
        "Loop": [ran([[], [{"n": 1}]], "Start"), ran([[], [{"n": 2}]], "Check")],
        "Check": [
            ran([[{"at": 0}]], "Loop", previousNodeOutput=1),
            failure | {"error": {"message": "late"}},
        ],
    }
    export = {"id": 1, "startedAt": "2025-03-01T12:00:00.000Z"}
    export["data"] = {"resultData": {"runData": runs}}
    repo.write({FILE: flow, "evalbot.yaml": settings(), "list.json": {"data": [export]}})
    assert repo.evalbot("import", "list.json").code == 0
    assert repo.evalbot("make", "@1", "Check", "--name", "late").code == 0
    made = written(repo, "flow/late")
    assert made["steps"] == {"Loop": {"output": {"done": [], "loop": [{"n": 2}]}}}
    assert made["now"] == "2025-03-01T12:00:00+00:00"
    assert made["expect"] == [{"status": "failed", "error": "late"}]
