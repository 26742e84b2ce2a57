"""An app's model calls: relayed, metered, cached and budgeted, with the key held outside."""

import json

import pytest

from tests.support.apps import given
from tests.support.model_server import FORMATS, Fail, Say, UseTools

CLIENT = """
    import json, os, urllib.error, urllib.request
    def post(path, body, method="POST", headers={}):
        headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], **headers}
        url = os.environ["ANTHROPIC_BASE_URL"] + path
        request = urllib.request.Request(url, json.dumps(body).encode(), headers, method=method)
        try:
            with urllib.request.urlopen(request) as response:
                return [200, response.read().decode()]
        except urllib.error.HTTPError as error:
            return [error.code, error.read().decode()]
    def ask():
        body = {"model": "test", "messages": [{"role": "user", "content": "Hi"}]}
        status, text = post("/v1/chat/completions", body)
        return json.loads(text)["choices"][0]["message"]["content"] if status == 200 else status
"""
HELLO = [{"role": "user", "content": "Hi"}]
REQUESTS = {
    "openai": ("/v1/chat/completions", {"messages": HELLO}),
    "openai-responses": ("/v1/responses", {"input": "Hi"}),
    "anthropic": ("/v1/messages?beta=true", {"messages": HELLO, "max_tokens": 50}),
}


@pytest.fixture
def client(local, model):
    local.repo.write({"client.py": CLIENT})
    return local.uses(model).uses(model, "anthropic").step(kind="python", call="client:post")


@pytest.mark.parametrize("wire_format", FORMATS)
def test_requests_go_unchanged_and_are_metered_streamed_or_not(client, model, wire_format):
    model.respond = UseTools(("look_up", {"id": "seven"}), text="One moment", usage=(100, 7))
    path, body = REQUESTS[wire_format]
    bodies = [body | {"model": "test"}, body | {"model": "test", "stream": True}]
    whole, streamed = client.results(*({"inputs": {"path": path, "body": b}} for b in bodies))
    for result in (whole, streamed):
        usage = result["usage"]
        assert (usage["turns"], usage["input_tokens"], usage["output_tokens"]) == (1, 100, 7)
        assert usage["cost_usd"] == pytest.approx(114e-6)
        assert [(c["tool"], c["args"]) for c in result["calls"]] == [("look_up", {"id": "seven"})]
    assert "One moment" in whole["output"][1]
    assert "data: " in streamed["output"][1]
    if wire_format == "openai":
        assert '"choices": []' not in streamed["output"][1]
        bodies[1]["stream_options"] = {"include_usage": True}
    assert [request.body for request in model.requests] == bodies
    assert {request.query for request in model.requests} == {path.partition("?")[2]}


def test_embeddings_are_paid_for_but_are_no_turn(client):
    body = {"model": "small", "input": ["four"]}
    result = client.result(inputs={"path": "/v1/embeddings", "body": body})
    assert json.loads(result["output"][1])["data"][0]["embedding"] == [4, 1]
    assert (result["usage"]["turns"], result["usage"]["input_tokens"]) == (0, 20)


def test_the_real_key_is_added_outside(app, model):
    source = """
        import http from "node:http";
        export const run = (body) => new Promise((resolve) => {
          const headers = { "x-api-key": process.env.ANTHROPIC_API_KEY, "anthropic-beta": "new",
                            "openai-project": "another" };
          const url = `${process.env.ANTHROPIC_BASE_URL}/v1/messages`;
          const request = http.request(url, { method: "POST", headers });
          request.on("response", (response) => resolve(response.statusCode));
          request.write(JSON.stringify(body));  // Without a length, it goes in chunks.
          request.end();
        });
    """
    app.uses(model, "anthropic", api_key_env="KEY").javascript(source).env["KEY"] = "the-real-key"
    assert app.output(inputs=REQUESTS["anthropic"][1] | {"model": "other"}) == 200
    [request] = model.requests
    assert (request.model, request.headers["x-api-key"]) == ("other", "the-real-key")
    assert (request.headers["anthropic-beta"], request.headers.get("openai-project")) == (
        "new",
        None,
    )


def test_other_paths_are_refused(client, model):
    paths = ["/v1/files", "/v1/responses/../files", "/v1/messages/batches", "//shop.invalid/v1"]
    evals = [{"inputs": {"path": path, "body": {"model": "test"}}} for path in paths]
    evals.append({"inputs": {"path": "/v1/responses", "body": {"model": "test"}, "method": "GET"}})
    assert [status for status, _ in client.outputs(*evals)] == [404] * 5
    assert not model.requests


def test_a_request_without_a_model_is_refused(client, model):
    bodies = [[], {}, {"model": " "}, {"model": 5}]
    evals = [{"inputs": {"path": "/v1/responses", "body": body}} for body in bodies]
    assert [status for status, _ in client.outputs(*evals)] == [400] * 4
    assert not model.requests


def test_a_providers_own_mcp_calls_are_refused(client, model):
    body = {"model": "test", "tools": [{"type": "mcp", "server_url": "https://mcp.invalid"}]}
    assert "MCP server" in client.ends("error", inputs={"path": "/v1/responses", "body": body})
    assert not model.requests


def test_replies_are_cached_and_asking_twice_gives_two(client, model):
    model.respond = ["one", "two", "three"]
    client.python("from client import ask\ndef run(): return [ask(), ask()]")
    assert client.output() == client.output() == ["one", "two"]
    assert len(model.requests) == 2


def test_a_call_made_on_import_belongs_to_each_replay(client, model):
    model.respond = ["one", "two", "three"]
    client.python("from client import ask\nMOTTO = ask()\ndef run(): return MOTTO")
    results = client.results({}, {}, {}, flags=["--no-cache"])
    assert [(r["output"], r["usage"]["turns"]) for r in results] == [
        ("one", 1),
        ("two", 1),
        ("three", 1),
    ]


@pytest.mark.parametrize("works_on_for", [0, 0.6])
def test_a_reply_that_the_app_gave_up_on_is_an_error(client, model, works_on_for):
    model.respond = Say("late", delay=0.4)
    source = f"""
        import client, contextlib, socket, time
        def run():
            socket.setdefaulttimeout(0.1)
            with contextlib.suppress(TimeoutError):
                return client.ask()
            time.sleep({works_on_for})
            return "a fallback"
    """
    reason = client.python(source).ends("error", expect=[{"equals": "late"}])
    assert "the app gave up waiting for `test`" in reason


def test_a_call_that_is_cancelled_at_once_may_pass(client, model):
    model.respond = Say("late", delay=0.7)
    source = """
        import client, contextlib, socket
        def run():
            socket.setdefaulttimeout(0.05)
            with contextlib.suppress(OSError):
                return client.ask()
            return "refused by a guardrail"
    """
    assert client.python(source).output() == "refused by a guardrail"


def test_a_reply_after_the_app_has_returned_is_no_pass(client, model):
    model.respond = Say("late", delay=1.8)
    source = """
        import client, threading
        def run():
            asking = threading.Thread(target=client.ask)
            asking.start()
            asking.join(1.2)
            return "a fallback"
    """
    assert "the app gave up waiting for `test`" in client.python(source).ends("error")


def test_waiting_for_a_model_does_not_count_as_time(client, model):
    model.respond = Say("late", delay=1.2)
    assert client.step(kind="python", call="client:ask", timeout=1).output() == "late"


STUBBORN = """
    from client import ask
    def run():
        for _ in range(3):
            try:
                if isinstance(reply := ask(), str): return reply
            except BaseException:
                pass
        return "a fallback"
"""


@pytest.mark.parametrize(
    ("fault", "message", "requests"),
    [
        (Fail(503, headers={"retry-after": "0"}), "HTTP 503", 5),
        (Fail(401), "wants a key", 1),
        (Fail(200, 'data: {"error": {"message": "No"}}\n\n'), "no model's answer", 1),
    ],
)
def test_an_outage_is_an_error_that_the_app_cannot_catch_or_retry(
    client, model, fault, message, requests
):
    model.respond = fault
    assert message in client.python(STUBBORN).ends("error")
    assert len(model.requests) == requests


def test_no_key_and_a_spent_budget_are_errors(client, model):
    client.python(STUBBORN).settings["budget"] = {"per_eval_tokens": 1}
    assert "per_eval_tokens" in client.ends("error")
    client.uses(model, api_key_env="UNSET_KEY")
    assert "UNSET_KEY is not set" in client.ends("error")
    assert not model.requests


def test_an_app_may_handle_a_request_that_is_turned_down(client, model):
    model.respond = Fail(400, {"error": {"message": "too long"}})
    client.python("from client import ask\ndef run(copes): assert ask() == 400 and copes")
    coped, gave_up = client.results(*given("copes", True, False))
    assert (coped["outcome"], gave_up["outcome"]) == ("passed", "error")
    assert "too long" in gave_up["reason"]


def test_a_failure_is_resampled_before_it_blocks(client, model):
    model.respond = ["wrong", "right"]
    client.python("from client import ask\ndef run(): return ask()")
    client.write({"expect": [{"equals": "right"}]})
    client.repo.commit()
    ran = client.repo.replace("client.py", '"Hi"', '"Hello"').check(env=client.env)
    assert (ran.code, ran.only["verdict"]) == (0, "flaky")
