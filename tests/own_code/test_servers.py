"""`kind: http`: the app's own server, started for each replay."""

import json
import socket

import pytest

from evalbot.replay.server import error_in, output_of
from evalbot.sandbox.own_code import program
from evalbot.steps import app as app_steps

PYTHON = """
import atexit, json, os, threading, time, urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

heard = []

def ask(text):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
    reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    return json.load(reply)["choices"][0]["message"]["content"]

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        heard.append(body.get("say"))
        if body.get("crash"):
            os._exit(3)
        if body.get("crash_midway"):
            self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\nYour refund is")
            os._exit(3)
        if body.get("last_words"):
            atexit.register(ask, "bye")
        if body.get("later"):
            threading.Thread(target=lambda: time.sleep(0.2) or ask("later"), daemon=True).start()
        answer = {
            "reply": ask(body["ask"]) if "ask" in body else f"{heard} {self.headers['cookie']}",
            "seen": [self.path, self.headers["x-user"], os.path.exists("mark")],
        }
        open("mark", "w").close()
        self.send_response(body.get("status", 200))
        self.send_header("set-cookie", "id=7; Path=/")
        if "stream" in body:
            self.send_header("content-type", "application/x-ndjson")
            answer = body["stream"]
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

HTTPServer(("0.0.0.0", int(os.environ["PORT"])), Handler).serve_forever()
"""
NODE = """
process.on("exit", () => require("child_process").execSync("node bye.js"));
require("http").createServer((request, response) => {
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(`data: {"delta": "${request.method} "}\\n\\n`);
  setTimeout(() => response.end('data: {"delta": "café"}\\n\\ndata: [DONE]\\n\\n'), 20);
}).listen(process.env.PORT);
"""
BYE = """
const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "bye" }] });
fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body });
"""


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def serving(app, port, **step):
    app.repo.write({"server.py": PYTHON, "server.js": NODE, "bye.js": BYE})
    return app.step(**{"kind": "http", "run": "python3 server.py", "port": port} | step)


def test_each_replay_has_a_new_server_whose_calls_go_through_the_gateway(app, port, model):
    model.respond = lambda request: "Voilà"
    app.uses(model).settings["concurrency"] = 3
    serving(app, port, path="/chat?q={{ inputs.say }}", headers={"X-User": "u{{ inputs.say }}"})
    first, second, asked = app.outputs(
        {"inputs": {"say": "a b", "status": 404}},
        {"inputs": {"say": "c"}},
        {
            "inputs": {"say": "d", "ask": "hi", "last_words": True},
            "expect": [{"contains": "Voilà"}],
        },
    )
    assert first["data"] == {"reply": "['a b'] None", "seen": ["/chat?q=a%20b", "ua b", False]}
    assert second["data"] == {"reply": "['c'] None", "seen": ["/chat?q=c", "uc", False]}
    assert [first["status"], asked["status"]] == [404, 200]
    assert set(first["headers"]) == {"server", "set-cookie"}
    assert len(model.requests) == 2


def test_a_node_server_streams_and_exits_in_good_order_without_python(
    contained, model, monkeypatch
):
    monkeypatch.setattr(program, "_CLIENT", program._CLIENT.replace("python3", "no-python"))
    serving(contained.uses(model), 3000, run="cd . && node server.js; true", **{"with": None})
    output = contained.output()
    assert output["text"] == "GET café"
    assert output["data"][1] == {"event": "message", "data": {"delta": "café"}}
    assert len(model.requests) == 1


@pytest.mark.parametrize("run", ["python3 server.py", "node later.js"])
def test_what_a_handler_leaves_running_is_seen(local, port, model, run):
    handler = "(_, response) => response.end(void setTimeout(() => require('./bye.js'), 200))"
    local.repo.write({"later.js": f"require('http').createServer({handler}).listen({port})"})
    serving(local.uses(model), port, run=run).output(inputs={"later": True})
    assert len(model.requests) == 1


def test_a_check_starts_each_sides_own_server(app, port):
    serving(app, port).write(
        {"inputs": {"say": "a"}, "expect": [{"path": "status", "equals": 200}]},
        {"inputs": {"say": "b", "status": 404}, "expect": [{"path": "status", "equals": 404}]},
    )
    app.repo.commit()
    app.repo.replace("server.py", '"status", 200', '"status", 201')
    ran = app.repo.check(env=app.env)
    verdicts = {result["id"][-2:]: result["verdict"] for result in ran.json["evals"]}
    assert (ran.code, verdicts) == (1, {"00": "regression", "01": "passed"}), ran.text


def test_a_conversation_has_one_server_and_keeps_its_cookies(local, port):
    serving(local, port, **{"with": {"say": "{{ inputs.messages[-1].content }}"}})
    talks = [{"scenario": {"turns": turns}} for turns in (["a", "b"], ["c"])]
    assert [output["text"] for output in local.outputs(*talks)] == ["['a', 'b'] id=7", "['c'] None"]


def test_opening_requests_come_first_and_have_to_succeed(local, port):
    serving(local, port, before=[{"with": {"say": "in", "status": "{{ inputs.login }}"}}])
    good, bad = local.results(*({"inputs": {"say": "a", "login": n}} for n in (302, 401)))
    assert good["output"]["data"]["reply"] == "['in', 'a'] id=7"
    assert "in `before`, the server answered 401" in bad["reason"]


def test_a_refusal_ends_a_conversation(local, port):
    serving(local, port, **{"with": {"status": 422}})
    assert "the server answered 422" in local.ends("failed", scenario={"turns": ["a"]})


def test_a_server_that_breaks_fails_the_step(local, port):
    broken = [{"status": 500}, {"crash": True}, {"crash_midway": True}]
    results = serving(local, port).results(*({"inputs": inputs} for inputs in broken))
    assert [result["outcome"] for result in results] == ["failed"] * 3
    assert "the server answered 500" in results[0]["reason"]
    assert "gave no whole response" in results[1]["reason"]
    assert "gave no whole response (it crashed)" in results[2]["reason"]


def test_a_crash_in_mid_response_fails_the_step_without_python_too(local, port, monkeypatch):
    monkeypatch.setattr(program, "_CLIENT", program._CLIENT.replace("python3", "no-python"))
    assert "(it crashed)" in serving(local, port).ends("failed", inputs={"crash_midway": True})


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("echo oops; exit 4", "oops It ended with status 4 before it listened"),
        ("echo on 8001; sleep 60", "raise `sandbox.timeout`. The server printed: on 8001"),
    ],
)
def test_a_server_that_never_listens_fails_the_step(local, port, monkeypatch, line, reason):
    if "sleep" in line:
        monkeypatch.setattr(app_steps, "IMPORT_SECONDS", 2)
        local.settings["sandbox"]["timeout"] = 2
    assert reason in " ".join(serving(local, port, run=line).ends("failed").split())


def test_another_program_on_the_port_is_not_taken_for_the_app(local):
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "is taken" in serving(local, other.getsockname()[1]).ends("error")


def test_data_cannot_add_a_header(local, port):
    serving(local, port, headers={"x-user": "{{ inputs.say }}"})
    assert "one line of ASCII" in local.ends("failed", inputs={"say": "a\r\nx-admin: 1"})


@pytest.mark.parametrize(
    ("stream", "text"),
    [
        ("data: It is\n\ndata:  42\n\ndata: \ndata: ok\n\n", "It is 42\nok"),
        (': ping\r\n\r\nevent: data\r\ndata: "Hi"\r\n\r\nevent: end\r\ndata: x\r\n\r\n', "Hi"),
        (f"data: {json.dumps({'choices': [{'delta': {'content': 'Hi'}}]})}\n\n" * 2, "HiHi"),
        ('data: {"other": 1}\n\n', 'data: {"other": 1}\n\n'),
    ],
)
def test_the_text_of_a_stream_is_its_pieces_joined(stream, text):
    headers = [["Content-Type", "text/event-stream; charset=utf-8"]]
    assert output_of({"status": 200, "headers": headers, "body": stream})["text"] == text


def test_lines_of_json_are_a_stream():
    pieces = [{"type": "response.output_text.delta", "delta": text} for text in ("H", "é")]
    pieces += [{"type": "response.output_text.done", "text": "Hé"}, {"delta": {"content": "!"}}]
    body = "".join(f"{json.dumps(piece)}\r\n" for piece in pieces)
    headers = [["content-type", "application/x-ndjson"]]
    output = output_of({"status": 200, "headers": headers, "body": body})
    assert (output["text"], output["data"], error_in(output)) == ("Hé!", pieces, None)


@pytest.mark.parametrize(
    ("event", "error"),
    [
        ("event: error\ndata: boom", "boom"),
        ('data: {"type": "error"}', '{"type": "error"}'),
        ('data: {"error": null}', None),
        ('data: {"tool": "search", "error": "no hits"}', None),
    ],
)
def test_which_events_are_errors(event, error):
    headers = [["content-type", "text/event-stream"]]
    response = {"status": 200, "headers": headers, "body": f"data: Hi\n\n{event}\n\n"}
    assert error_in(output_of(response)) == error


def test_a_stream_with_an_error_fails_the_step(local, port):
    serving(local, port, **{"with": {"stream": {"error": "boom"}}})
    for result in local.results({}, {"scenario": {"turns": ["a"]}}):
        assert (result["outcome"], "boom" in result["reason"]) == ("failed", True)
