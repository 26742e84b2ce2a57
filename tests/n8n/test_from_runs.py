"""From an execution, a payload or the file alone to an eval of the whole workflow."""

import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from evalbot.documents.document import Document
from tests.n8n.building import FILE, an_eval, branch, chat_model, code, node, start, workflow
from tests.support.repos import settings

KEY = "n8n-key-5d41402abc4b2a76b9719d91"
URL = "=https://shop.test/orders/{{ $json.body.id }}?key=sk-live-0123456789abcdefghijklmn"
TEXT = "=Order {{ $('Start').item.json.body.id }} is worth {{ $json.total }}"


def orders(text=TEXT):
    nodes = [
        start(),
        node("Get", "httpRequest", 4.2, {"url": URL}),
        branch("Big?", ("={{ $json.total }}", "number.gt", 100)),
        node("Tell the team", "slack", 2.2, {"text": text}),
        node("Answer", "respondToWebhook", 1.1, {"respondWith": "text", "responseBody": "ok"}),
        node("Note it", "googleSheets", 4.5, {"operation": "append"}),
    ]
    line = ["Start", "Get", "Big?", "Tell the team", "Answer"]
    return workflow(nodes, [*itertools.pairwise(line), ("Big?", "Note it", 1)], id="W1")


def execution(*runs, number=1, flow=None, **more):
    """Each run is a node, the node before it, and the items of its outputs."""
    data = {}
    for index, (name, source, *outputs) in enumerate(runs):
        main = [[{"json": json, "pairedItem": {"item": 0}} for json in items] for items in outputs]
        sources = [{"previousNode": source}] if source else []
        run = {"executionIndex": index, "source": sources, "data": {"main": main}}
        data.setdefault(name, []).append(run)
    head = {"id": number, "status": "success", "startedAt": "2026-03-01T09:00:00Z"}
    return (
        head | {"workflowData": flow or orders(), "data": {"resultData": {"runData": data}}} | more
    )


def big_order(**more):
    return execution(
        ("Start", None, [{"body": {"id": 7, "email": "ann@firm.test"}}]),
        ("Get", "Start", [{"total": 120}]),
        ("Big?", "Get", [{"total": 120}], []),
        ("Tell the team", "Big?", [{"ts": "1.2"}]),
        ("Answer", "Tell the team", [{"ts": "1.2"}]),
        **more,
    )


@pytest.fixture
def shop(repo):
    return repo.write({FILE: orders(), "evalbot.yaml": settings()})


def made(repo, export=None):
    if export:
        repo.write({"execution.json": export})
        assert repo.evalbot("import", repo.root / "execution.json").code == 0
    ran = repo.evalbot("make", "@1", "--name", "e", "--json")
    assert ran.code == 0, ran.text
    return Document("e.yaml", repo.read("evals/flow/e.yaml")).parse()[0], ran.json["warnings"]


def test_an_execution_becomes_an_eval_of_what_was_sent(shop):
    spec, warnings = made(shop, big_order())
    assert (list(spec["steps"]), warnings) == (["Start"], [])
    assert spec["stubs"]["Tell_the_team"] == {"returns": [{"ts": "1.2"}]}
    assert spec["expect"] == [
        {
            "called": "http.request",
            "with": {"method": "GET", "url": "https://shop.test/orders/7"},
            "times": 1,
        },
        {"called": "Tell_the_team", "with": {"text": "Order 7 is worth 120"}, "times": 1},
        {"called": "webhook.respond", "with": {"status": 200, "body": "ok"}, "times": 1},
        {"not_called": "Note_it"},
    ]
    assert [text for text in ("ann@firm", "sk-live-01") if text in str(spec)] == []
    assert shop.run().only["outcome"] == "passed"
    shop.write({FILE: orders("=Order {{ $json.id }} is worth {{ $json.total }}")})
    assert shop.run().only["outcome"] == "failed"


def test_each_pass_of_a_loop_keeps_its_answer(repo):
    nodes = [start(), node("Loop", "splitInBatches", 3), node("Look up", "airtable", 2)]
    wires = [("Start", "Loop"), ("Loop", "Look up", 1), ("Look up", "Loop"), ("Loop", "Sum", 0)]
    total = code("Sum", "return {sum: $input.all().reduce((sum, item) => sum + item.json.n, 0)}")
    flow = workflow([*nodes, total], wires)
    export = execution(
        ("Start", None, [{"id": 1}, {"id": 2}]),
        ("Loop", "Start", [], [{"id": 1}]),
        ("Look up", None, [{"n": 10}]),
        ("Loop", "Look up", [], [{"id": 2}]),
        ("Look up", None, [{"n": 5}]),
        ("Loop", "Look up", [{"n": 10}, {"n": 5}], []),
        ("Sum", "Loop", [{"sum": 15}]),
        flow=flow,
    )
    spec, warnings = made(repo.write({FILE: flow, "evalbot.yaml": settings()}), export)
    assert spec["stubs"] == {"Look_up": [{"returns": [{"n": 10}]}, {"returns": [{"n": 5}]}]}
    assert ({"step": "Sum", "equals": [{"sum": 15}]} in spec["expect"], warnings) == (True, [])


def test_a_models_wording_is_left_open_and_what_cannot_run_is_a_fixture(repo, model):
    nodes = [
        start(),
        node("Page", "debugHelper"),
        node("AI", "ai.chainLlm", 1.7, {"promptType": "define", "text": "Sum it up"}),
        node("Tell", "slack", 2, {"text": "=New: {{ $json.text }}", "channel": "news"}),
        chat_model(),
    ]
    wires = [("Start", "Page"), ("Page", "AI"), ("AI", "Tell"), ("Model", "AI", "ai_languageModel")]
    flow = workflow(nodes, wires)
    export = execution(
        ("Start", None, [{}]),
        ("Page", "Start", [{"a": 1}]),
        ("AI", "Page", [{"text": "The shop is closed on Monday."}]),
        ("Tell", "AI", [{"ok": True}]),
        flow=flow,
    )
    spec, [warning] = made(repo.write({FILE: flow, "evalbot.yaml": settings(model)}), export)
    assert warning.startswith("`Page` is a fixture, and not tested")
    assert (list(spec["steps"]), model.requests) == (["Start", "Page"], [])
    assert spec["expect"] == [{"called": "Tell", "with": {"channel": "news"}}]
    assert (repo.run().only["outcome"], len(model.requests)) == ("passed", 1)


def test_a_request_that_was_never_made_takes_no_stub(repo):
    goes_on = {"onError": "continueRegularOutput"}
    nodes = [node("Bad", "httpRequest", 4.2, {"url": "x"}, **goes_on), orders()["nodes"][1]]
    flow = workflow([start(), *nodes])
    runs = [("Bad", "Start", [{"error": "Invalid URL"}]), ("Get", "Bad", [{"total": 1}])]
    export = execution(("Start", None, [{}]), *runs, flow=flow)
    spec, _ = made(repo.write({FILE: flow, "evalbot.yaml": settings()}), export)
    assert [stub["returns"] for stub in spec["stubs"]["http.request"]] == [{"total": 1}]


def test_the_environment_gets_blanks(shop):
    shop.replace(FILE, "https://shop.test", "{{ $env.SHOP_URL }}")
    spec, [warning] = made(shop, big_order())
    assert (list(spec["steps"]), "does not hold `SHOP_URL`" in warning) == (["Start"], True)
    assert spec["expect"][0]["with"]["url"] == "https://todo.example/orders/7"


def test_a_workflow_that_has_changed_since_is_a_warning(shop):
    shop.replace(FILE, '"rightValue": 100', '"rightValue": 500')
    assert "`Big?` does not give what the run recorded" in made(shop, big_order())[1][0]


def test_exec_runs_from_a_payload(shop):
    assert "give its payload with `--trigger`" in shop.evalbot("exec", "flow").text
    unanswered = shop.evalbot("exec", "flow", "--trigger", '{"id": 7}')
    assert (unanswered.code, "with `exec --stubs`" in unanswered.text) == (3, True)
    stubs = '{"http.request": {"returns": {"total": 20}}}'
    ran = shop.evalbot("exec", "flow:Start", "--trigger", '{"id": 7}', "--stubs", stubs, "--json")
    steps = ran.json["runs"][0]["steps"]
    assert [key for key in steps if steps[key]["status"] == "skipped"] == [
        "Tell the team",
        "Answer",
    ]
    spec, warnings = made(shop)
    assert (list(spec["stubs"]), warnings) == (["http.request"], [])
    assert {"not_called": "Tell_the_team"} in spec["expect"]


@pytest.fixture
def instance():
    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            server.queries.append(query := dict(parse_qsl(url.query)))
            first = int(query.get("cursor", 0))
            end = first + int(query["limit"])
            more = str(end) if end < len(server.executions) else None
            is_known = self.headers["X-N8N-API-KEY"] == KEY
            self.send_response(
                404 if url.path != "/api/v1/executions" else 200 if is_known else 401
            )
            self.end_headers()
            page = {"data": server.executions[first:end], "nextCursor": more}
            self.wfile.write(json.dumps(page).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.queries, server.url = [], f"http://127.0.0.1:{server.server_port}"
        # Its nodes are those of the repository's workflow, and it is still another one.
        other = big_order(number=99, flow=orders() | {"id": "W9", "name": "Copy"})
        waiting = big_order(number=98, status="waiting")
        server.executions = [other, waiting, *(big_order(number=n) for n in range(20, 0, -1))]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_import_pages_through_an_instance(shop, instance):
    arguments = "import", "--n8n", f"{instance.url}/home/workflows", "--limit", "13"
    ran = shop.evalbot(*arguments, env={"N8N_API_KEY": KEY})
    assert (ran.code, "Imported 11 runs." in ran.text) == (0, True), ran.text
    assert "1 execution of `Copy`, which is not in the repository" in ran.text
    assert [query.get("cursor") for query in instance.queries] == [None, "10"]
    again = shop.evalbot(*arguments, "--workflow", "flow", env={"N8N_API_KEY": KEY})
    assert "Imported 0 runs; 11 stored before." in again.text
    assert instance.queries[-1]["workflowId"] == "W1"


@pytest.mark.parametrize(
    ("path", "key", "said"),
    [("", "", "set N8N_API_KEY"), ("", "wrong", "refuses"), ("/x", KEY, "HTTP 404")],
)
def test_import_says_what_is_wrong(shop, instance, path, key, said):
    ran = shop.evalbot("import", "--n8n", instance.url + path, env={"N8N_API_KEY": key})
    assert (ran.code, said in ran.text, KEY in ran.text) == (2, True, False)


def test_without_a_run_draft_writes_the_fields_that_are_read(shop):
    ran = shop.evalbot("draft", "flow")
    assert ran.code == 0, ran.text
    assert Document("e.yaml", shop.read("evals/flow/skeleton.yaml")).parse()[0] == {
        "draft": True,
        "scope": "workflow",
        "steps": {"Start": {"output": [{"body": {"id": "TODO"}}]}},
        "stubs": {
            "http.request": [
                {"when": {"url": "https://shop.test/orders/*"}, "returns": {"total": "TODO"}}
            ]
        },
        "expect": [{"called": "http.request"}],
    }
    shop.evalbot("draft", "flow")
    assert len(list((shop.root / "evals/flow").iterdir())) == 1


def test_decisions_shows_the_ten_that_matter_most(repo):
    senders = [node(f"Send {n}", "slack", 2) for n in range(2)]
    steps = [code(f"Step {n:02}", "return items;") for n in range(12)]
    wires = [wire for s in steps for wire in (("Start", s["name"]), (s["name"], "Send 0"))]
    flow = workflow([start(), *steps, *senders], [*wires, ("Step 11", "Send 1")])
    repo.write({FILE: flow, "evalbot.yaml": settings()})
    text = repo.evalbot("decisions").text
    assert (text.count("candidate"), "flow:Step 11" in text.splitlines()[0]) == (10, True)
    assert "12 open decisions; these 10 matter most" in text
    assert repo.evalbot("decisions", "--all").text.count("candidate") == 12


@pytest.mark.parametrize("is_new", [False, True])
def test_a_stub_does_not_show_a_change_to_what_a_converter_does(repo, is_new):
    def flow(selector):
        return workflow([start(), node("Pick", "html", 1.2, {"cssSelector": selector})])

    stubs, check = {"Pick": {"returns": {}}}, {"called": "Pick"}
    case = an_eval(None, {"Start": [{}]}, [check], stubs=stubs)
    before = workflow([start()]) if is_new else flow("h1")
    repo.commit({FILE: before, "evalbot.yaml": settings(), "evals/flow/e.yaml": case})
    repo.write({FILE: flow("h2")})
    assert [e["kind"] for e in repo.check().json["evidence"] if not e["shown_by"]] == ["unreplayed"]


def test_an_execution_with_its_numbers_respelt_reads_as_a_clean_one(shop):
    export = execution(
        ("Start", None, [{"body": {"id": 7}}, {"body": {"id": 8}}]),
        ("Get", "Start", [{"total": 1}, {"total": 120}]),
        ("Big?", "Get", [{"total": 120}], [{"total": 1}]),
        ("Tell the team", "Big?", [{"ts": "1.2"}]),
        ("Note it", "Big?", [{"row": 1}]),
    )
    runs = export["data"]["resultData"]["runData"]
    for name, index in (("Get", 1), ("Big?", 0)):
        runs[name][0]["data"]["main"][0][index]["pairedItem"] = {"item": 1, "input": 0}
    runs["Note it"][0]["source"][0] |= {"previousNodeRun": 0, "previousNodeOutput": 1}
    # The order of the calls is not that of the file.
    for name, began in (("Note it", 1772355600001), ("Tell the team", 1772355600002)):
        runs[name][0]["startTime"] = began
    clean = json.dumps(export)
    numbers = re.compile(r'("(?:item|input|previous\w+|\w+Index|startTime)": )(\d+)')
    records = []
    for text in (clean, numbers.sub(r'\1"\2"', clean), numbers.sub(r"\1\2.0", clean)):
        shop.write({"execution.json": text})
        run_id = shop.evalbot("import", shop.root / "execution.json").out.split()[0]
        shown = shop.evalbot("show", run_id, "--json").out
        records.append(json.loads(shown.replace(run_id, "run")))
    assert records[0] == records[1] == records[2]
    seen = records[1]["steps"]["Tell the team"]["saw"]["Start"]
    assert seen["output"] == [{"body": {"id": 8}}]
