"""An app's HTTP to `localhost` is a request like any other, unless its sandbox serves the port."""

from types import SimpleNamespace

import pytest

from evalbot.replay.gateway.loopback import is_named
from evalbot.spec.evals import Stub
from evalbot.spec.settings import Settings
from tests.support.apps import given
from tests.support.model_server import ModelServer
from tests.support.needs import docker_image
from tests.support.outside import Outside

PYTHON = """
import asyncio, urllib.request

async def with_aiohttp(url):
    import aiohttp
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        return await response.text()

def run(url, client="urllib"):
    try:
        if client == "urllib":
            return urllib.request.urlopen(url).read().decode()
        if client == "aiohttp":
            return asyncio.run(with_aiohttp(url))
        if client == "async":
            return asyncio.run(__import__("httpx2").AsyncClient().get(url)).text
        return __import__(client).get(url).text
    except Exception:
        return "swallowed"
"""
NODE = """
import http from "node:http";
const viaAgent = (url) => new Promise((resolve, reject) =>
  http.get(url, (response) => response.on("data", (d) => resolve(`${d}`))).on("error", reject));
export const run = ({ url, client }) =>
  (client ? viaAgent(url) : fetch(url).then((r) => r.text())).catch(() => "swallowed");
"""
URL = "http://localhost:8123/stock"
CLIENTS = "urllib", "requests", "httpx2", "async", "aiohttp"


def asking(url, stub=None, **inputs):
    stubs = {"http.request": [{"when": {"url": url}, **stub}]} if stub else {}
    return {"inputs": {"url": url, **inputs}, "stubs": stubs}


def in_language(app, language):
    return app.python(PYTHON) if language == "python" else app.javascript(NODE)


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_a_swallowed_request_that_nothing_answers_is_an_error(app, language):
    app.settings["egress"] = ["127.0.0.1:9", "*"]
    urls = URL, "http://127.0.0.1:8123/", "http://localhost:4318/v1/traces"
    *missed, telemetry = in_language(app, language).results(*given("url", *urls))
    for result in missed:
        assert result["outcome"] == "error"
        assert ":8123` was not caught: nothing in the sandbox listens" in result["reason"]
    assert telemetry["output"] == "swallowed"


def test_each_of_pythons_clients_is_caught(local):
    stubbed = [asking(URL, {"returns": client}, client=client) for client in CLIENTS]
    assert local.python(PYTHON).outputs(*stubbed) == list(CLIENTS)
    results = local.results(*(asking(URL, client=client) for client in CLIENTS))
    assert [result["outcome"] for result in results] == ["error"] * len(CLIENTS)


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_a_stub_answers_in_a_container(contained, language):
    urls = URL, "https://localhost:8123/a", "http://127.0.0.1:8123/a"
    evals = [asking(url, {"returns": url}) for url in urls]
    evals += asking(URL, {"returns": "too"}, client="urllib"), asking(URL, {"fails": "down"})
    assert in_language(contained, language).outputs(*evals) == [*urls, "too", "swallowed"]


def test_a_local_node_is_said_not_to_be_caught(local):
    assert "use Docker" in local.javascript(NODE).ends("error", **asking(URL, {"returns": "a"}))


def test_egress_delivers_to_the_machine_that_runs_evalbot(app, tmp_path):
    with Outside(tmp_path) as outside:
        outside.respond = lambda seen: (200, {}, b"in stock")
        app.settings["egress"] = [host := f"127.0.0.1:{outside.server_address[1]}"]
        result = app.python(PYTHON).result(**asking(f"http://{host}/stock"))
    assert (result["output"], result["calls"][0]["source"]) == ("in stock", "live")


def test_a_models_address_that_is_written_in_the_app(app):
    app.python("""
        import json, urllib.request
        def run(url):
            body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]})
            return json.load(urllib.request.urlopen(url, body.encode()))["object"]
    """)
    with ModelServer() as server:
        url = f"{app.uses(server).settings['models']['openai']['base_url']}/chat/completions"
        result = app.result(**asking(url))
    assert (result["output"], result["usage"]["turns"]) == ("chat.completion", 1)


WAITS_IN_PYTHON = """
import http.server, threading, urllib.error, urllib.request

def status():
    try:
        return urllib.request.urlopen("http://localhost:8123/").status
    except urllib.error.URLError:
        return "down"

def run():
    before = status()
    with http.server.HTTPServer(("127.0.0.1", 8123), http.server.SimpleHTTPRequestHandler) as own:
        threading.Thread(target=own.handle_request).start()
        during = status()
    return [before, during, status()]
"""
WAITS_IN_NODE = """
import http from "node:http";
import { once } from "node:events";
const status = () => fetch("http://127.0.0.1:8123/").then((r) => r.status, () => "down");
export async function run() {
  const before = await status();
  const own = http.createServer((_, response) => response.setHeader("connection", "close").end());
  await once(own.listen(8123), "listening");
  const during = await status();
  await once(own.close(), "close");
  return [before, during, await status()];
}
"""


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_an_app_may_wait_for_a_server_of_its_own(contained, language):
    getattr(contained, language)(WAITS_IN_PYTHON if language == "python" else WAITS_IN_NODE)
    anything = {"stubs": {"http.request": [{"status": 404}]}}
    assert contained.outputs({}, anything) == [["down", 200, "down"]] * 2


@pytest.mark.parametrize(
    ("egress", "url", "ports"),
    [
        (["LocalHost:81*"], "", [8123, 81]),
        (["127.0.0.*"], "", [80, 8123, 81]),
        (["[::1]:81"], "", [81]),
        (["::1"], "", [80, 8123, 81]),
        ([{"url": "http://localhost/a"}], "", [80]),
        (["*", "*.example"], "*/stock", []),
        ([], "*://localhost:8123/*", [8123]),
        ([], "http://localhost:*", [80, 8123, 81]),
        ([], "https://shop.example/localhost:8123", []),
    ],
)
def test_which_ports_are_named(egress, url, ports):
    project = SimpleNamespace(settings=Settings.model_validate({"egress": egress}))
    stubs = {"http.request": [Stub.model_validate({"when": {"url": url}, "returns": 1})]}
    replay = SimpleNamespace(project=project, broker=SimpleNamespace(stubs=stubs))
    assert [port for port in (80, 8123, 81) if is_named(port, replay)] == ports


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_locally_a_server_of_its_own_is_an_error(local, language):
    if language == "python":
        local.python("""
            import socket
            def run():
                with socket.create_server(("127.0.0.1", 0)) as own:
                    socket.create_connection(own.getsockname())
        """)
    else:
        local.javascript("""
            import net from "node:net";
            export const run = () => new Promise((_, fail) => {
              const own = net.createServer();
              own.listen(0, () => net.connect(own.address().port).on("error", fail));
            });
        """)
    assert "a server that it has started: use Docker" in local.ends("error")


def test_a_check_of_a_request_to_a_service_is_an_error(contained):
    command = ["python3", "-m", "http.server", "6333"]
    ready = "python3 -c 'import socket; socket.create_connection((None, 6333))'"
    service = {"image": docker_image(), "command": command, "ready": ready}
    contained.settings["sandbox"]["services"] = {"store": service}
    urls = "http://store:6333/", "http://localhost:6333/", "https://shop.example/"
    evals = [
        asking(urls[1]) | {"expect": [{"not_called": "http.request", "with": {"url": f"{url}*"}}]}
        for url in urls
    ]
    results = contained.python(PYTHON).results(*evals)
    assert [result["outcome"] for result in results] == ["error", "error", "passed"]


def test_a_slip_in_a_check_lets_no_request_pass(local):
    slips = [{"url": "http://127.0.0.1:8123/*"}, {"query": {"ordr": "1"}}]
    slips += {"method": ["GET", "PUT"]}, {"method": "GETT"}, {"method": "PURGE"}
    sent = asking(f"{URL}?order=1", {"returns": "a"})
    evals = [sent | {"expect": [{"not_called": "http.request", "with": slip}]} for slip in slips]
    outcomes = [result["outcome"] for result in local.python(PYTHON).results(*evals)]
    assert outcomes == ["failed", "failed", "error", "error", "passed"]
