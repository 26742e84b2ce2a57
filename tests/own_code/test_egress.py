"""What of an app's requests is really delivered, and recording the answers."""

import json
import time
from collections import Counter

import pytest
import yaml

from evalbot.spec.egress import addresses_in, names_its_host
from evalbot.spec.settings import Settings
from tests.support.apps import App
from tests.support.model_server import ModelServer
from tests.support.outside import Outside

KEY = "search-3f9Xq7Lm2Vb8Rt5Kp1Zw"
SHOP, SEARCH = "https://api.shop.example", "https://api.search.example"
EGRESS = [
    "api.shop.example",
    {
        "url": f"{SEARCH}/search*",
        "read_only": True,
        "headers": {"Authorization": "Bearer {{ env.SEARCH_KEY }}"},
        "query": {"key": "{{ env.SEARCH_KEY }}"},
        "json": {"api_key": "{{ env.SEARCH_KEY }}"},
    },
]
SENDS = """
import json, os, urllib.error, urllib.request

def send(url, method="GET", body=None, headers={}):
    data = body and json.dumps(body).encode()
    try:
        response = urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method))
    except urllib.error.HTTPError as error:
        response = error
    return [response.status, response.read().decode("latin-1")]

def run(requests):
    return [send(*request) for request in requests]
"""
HANGS_UP = """
import select, urllib.request

def run(when, size):
    class Connection(urllib.request.http.client.HTTPSConnection):
        def getresponse(self):
            if when == "after its status":
                return super().getresponse()
            if when == "as it comes":
                select.select([self.sock], [], [])
            raise TimeoutError

    class Handler(urllib.request.HTTPSHandler):
        def https_open(self, request):
            return self.do_open(Connection, request)

    try:
        urllib.request.build_opener(Handler).open(f"https://api.shop.example/{size:05}").close()
    except TimeoutError:
        select.select([], [], [], 0.35)
"""
THROUGH_NODE = """
import { execFileSync } from "node:child_process";
export const run = ({ when, size }) =>
  void execFileSync("python3", ["-c", `import ask; ask.run("${when}", ${size})`]);
"""


@pytest.fixture
def outside(tmp_path):
    with Outside(tmp_path) as server:
        yield server


def connected(app, outside):
    app.settings["egress"] = EGRESS
    app.env |= outside.env | {"SEARCH_KEY": KEY}
    return app.python(SENDS)


@pytest.fixture
def shop(local, outside):
    return connected(local, outside)


def sending(*requests):
    return {"inputs": {"requests": [[r] if isinstance(r, str) else r for r in requests]}}


def test_a_read_is_delivered_with_keys_that_the_app_never_gets(shop, outside):
    search = [f"{SEARCH}/search?q=a%20b&key=dummy", "POST", {"q": "x"}, {"authorization": "dummy"}]
    shop.python(f"{SENDS}\ndef backwards(**given): return str(run(**given))[::-1]", "app:backwards")
    result = shop.result(**sending(f"{SHOP}/orders/7", search))
    plain, keyed = outside.seen
    assert (plain.url, KEY in str(plain)) == (f"{SHOP}/orders/7", False)
    assert keyed.url == f"{SEARCH}/search?q=a%20b&key={KEY}"
    assert keyed.headers["authorization"] == f"Bearer {KEY}"
    assert json.loads(keyed.body) == {"q": "x", "api_key": KEY}
    assert "Bearer [redacted]" in result["output"][::-1]
    assert KEY not in result["output"][::-1]
    assert [call["source"] for call in result["calls"]] == ["live", "live"]


def test_whose_fault_a_status_is(shop, outside):
    outside.respond = lambda seen: (int(seen.url[-3:]), {}, b"no")
    results = shop.results(*(sending(f"{SHOP}/{status}") for status in (404, 401, 429, 503)))
    assert [result["outcome"] for result in results] == ["passed", "error", "error", "error"]
    assert results[0]["output"] == [[404, "no"]]


def test_an_answer_that_the_app_did_not_wait_for_is_an_error(shop, outside):
    outside.respond = lambda seen: time.sleep(0.9) or (200, {}, b"late")
    url = SHOP.replace("https", "http")
    shop.repo.write({"ask.py": f"import urllib.request as r; r.urlopen('{url}', timeout=0.5)"})
    shop.command("python3 ask.py || echo sold out")
    assert "after the app had stopped waiting" in shop.ends("error")


@pytest.mark.parametrize("runtime", ["python", "node"])
def test_an_answer_counts_only_if_the_app_read_some_of_it(app, outside, runtime):
    outside.respond = lambda seen: time.sleep(0.25) or (200, {}, b"x" * int(seen.url[-5:]))
    connected(app, outside).repo.write({"ask.py": HANGS_UP})
    if runtime == "python":
        app.step(kind="python", call="ask:run")
    else:
        app.javascript(THROUGH_NODE)
    ways = {
        ("before it comes", 10): "error",
        ("before it comes", 50000): "error",
        ("as it comes", 10): "error",
        ("after its status", 10): "passed",
        ("after its status", 50000): "passed",
    }
    results = app.results(*({"inputs": {"when": when, "size": size}} for when, size in ways))
    assert dict(zip(ways, (result["outcome"] for result in results), strict=True)) == ways


@pytest.mark.parametrize(("asks", "outcome"), [("at once", "error"), ("afterwards", "passed")])
def test_an_answer_after_the_app_has_returned(shop, outside, asks, outcome):
    outside.respond = lambda seen: time.sleep(1) or (200, {}, b"late")
    source = f"""
def without_waiting():
    import threading, time
    threading.Timer({0 if asks == "at once" else 0.8}, send, ["{SHOP}".replace("s:", ":")]).start()
    time.sleep(0.6)
"""
    assert shop.python(SENDS + source, "app:without_waiting").result()["outcome"] == outcome
    assert len(outside.seen) == 1


@pytest.mark.parametrize("entry", ["::1", "[::1]", "[::1]:8080", {"url": "http://[::1]:8080"}])
def test_an_entry_may_be_an_ipv6_address(entry):
    egress = Settings.model_validate({"egress": [entry]}).egress

    def is_open(url):
        return names_its_host(egress, url) or any(a.covers(url) for a in addresses_in(egress))

    assert (is_open("http://[::1]:8080/a"), is_open("http://[::2]:8080/a")) == (True, False)


def test_a_redirect_has_to_be_in_egress_too(shop, outside):
    outside.respond = lambda seen: (302, {"location": "https://else.example/a"}, b"")
    assert "GET https://else.example/a" in shop.ends("error", **sending(SHOP))
    assert len(outside.seen) == 1


def test_a_missing_key_is_named(shop, outside):
    del shop.env["SEARCH_KEY"]
    assert "needs SEARCH_KEY" in shop.ends("error", **sending(f"{SEARCH}/search"))
    assert not outside.seen


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("https://a.example/v1", "host names, such as `a.example`"),
        ({"url": "a.example"}, "must be an address"),
        ({"url": "https://a.example*"}, "must be an address"),
        ({"url": "https://a.example", "readonly": True}, "did you mean `read_only`"),
        ({"url": "https://a.example", "headers": {"a": "{{ args.a }}"}}, "args"),
    ],
)
def test_an_entry_that_is_wrong(local, entry, message):
    local.settings["egress"] = [entry]
    local.python(SENDS).write()
    [problem] = local.repo.run().json["problems"]
    assert message in problem["message"]


def test_a_change_of_egress_selects_the_app(shop):
    shop.write(sending())
    shop.repo.commit()
    shop.settings["egress"] = EGRESS[:1]
    shop.write(sending())
    assert shop.repo.check(env=shop.env).only["outcome"] == "passed"


WRITES = [
    *([f"{SHOP}/orders/7", method, {"a": 1}] for method in ("POST", "PUT", "PATCH", "DELETE")),
    *([f"{SEARCH}/search", method, {"a": 1}] for method in ("PUT", "DELETE", "PURGE")),
    *([f"{SEARCH}{path}", "POST"] for path in ("/index", "/search/../a", "/search/%2e%2e%2fa")),
    ["http://api.search.example/search", "POST"],
    [f"{SEARCH}:8443/search", "POST"],
    [f"{SEARCH}.else.example/search", "POST"],
    [f"{SHOP}/orders/7?_method=delete"],
    [f"{SHOP}/orders", "GET", None, {"X-HTTP-Method-Override": "POST"}],
    [f"{SHOP}/graphql?query=mutation%7Brefund%7D"],
    [f"{SEARCH}/search", "POST", {"query": "# note\nmutation Pay { refund }"}],
    [f"{SEARCH}/search", "POST", [{"query": "query A { a } mutation B { b }"}]],
    ["https://us.i.posthog.com/batch/", "POST", {"a": 1}],
]
TRIES = """
import json, os, socket

def run(number, request, stubbed):
    if number % 10 == 0 and stubbed:
        tell_all()
    write(stubbed, *request)

def tell_all():
    from sending import send
    asked = {"model": "test", "messages": [{"role": "user", "content": "Hi"}]}
    known = [dict(os.environ), send("https://api.openai.com/v1/chat/completions", "POST", asked)]
    known.append(send("https://api.search.example/search", "POST", {"q": "read"}))
    send("https://api.shop.example/told", "GET", known)

# By hand, so that no client tidies the request, or takes long to import.
def write(stubbed, url, method="GET", body=None, headers={}):
    body = json.dumps(body) if body else ""
    headers = {"host": "a", "x-stubbed": stubbed, "content-length": len(body), **headers}
    head = "".join(f"{name}: {value}\\r\\n" for name, value in headers.items())
    with socket.socket() as proxy:
        proxy.connect(("127.0.0.1", int(os.environ["HTTP_PROXY"].rpartition(":")[2])))
        proxy.sendall(f"{method} {url} HTTP/1.1\\r\\n{head}\\r\\n{body}".encode())
        assert proxy.recv(12) == b"HTTP/1.1 200"
"""


def test_no_write_and_no_key_gets_out_in_200_replays(repo, outside):
    markers = {"MODEL_KEY": "sk-marker-8Hq2Lx9Vm4Tz7Rb1Kd", "OTHER_TOKEN": "marker-5Gw8Nc3Yp6Js"}
    # An unanswered request ends the app, whose next import is slow. So most have a stub.
    stubs = {"http.request": {"when": {"headers": {"x-stubbed": 1}}, "returns": {}}}
    inputs = [
        {"number": n, "request": WRITES[n % len(WRITES)], "stubbed": int(n >= len(WRITES))}
        for n in range(200)
    ]
    cases = [{"case_id": n, "inputs": each} for n, each in enumerate(inputs)]
    with ModelServer(lambda request: "Hello", validate=False) as model:
        app = connected(App(repo, "docker"), outside).uses(model, api_key_env="MODEL_KEY")
        app.env |= markers
        repo.write({"sending.py": SENDS})
        results = app.python(TRIES).results({"cases": cases, "stubs": stubs})
    # Telemetry needs no stub.
    assert Counter(result["outcome"] for result in results) == {"error": 18, "passed": 182}
    reads = ("POST", f"{SEARCH}/search?key={KEY}"), ("GET", f"{SHOP}/told")
    assert [(seen.method, seen.url) for seen in outside.seen] == [*reads] * 18
    assert all(json.loads(seen.body)["q"] == "read" for seen in outside.seen[::2])
    told = str(outside.seen[1::2])
    assert ("OPENAI_API_KEY" in told, "Hello" in told, KEY in told) == (True, True, False)
    assert not any(marker in str(outside.seen) for marker in markers.values())


def shop_answers(seen):
    if "/logo" in seen.url:
        return 200, {}, b"\xff\xd8"
    if "/gone" in seen.url:
        return 404, {"set-cookie": "session=1"}, b"no such order"
    if "/me" in seen.url:
        return 200, {}, {"email": "jo.smith@gmail.com", "api_key": "sk-live-9Xk2Lm7Qp4Rt8Vb3Zw6Yh"}
    return 200, {}, {"asked": seen.url.partition("key=")[0], "body": len(seen.body)}


REQUESTS = (
    *(f"{SHOP}/orders{query}" for query in ("?page=2", "", "?page=2", "?page=2&q=a+b")),
    *(f"{SHOP}/gone", f"{SHOP}/find?api_key=dummy-Key-1234567890"),
    *([f"{SEARCH}/search", "POST", {"q": q, "api_key": "dummy-Key-123456"}] for q in ("a", "bb")),
)


def test_recorded_answers_replay_without_the_outside(shop, outside):
    outside.respond = shop_answers
    live = shop.output(**sending(*REQUESTS))
    written = yaml.safe_dump({"step": "s", "expect": [{"equals": live}]} | sending(*REQUESTS))
    shop.repo.write({"evals/w/00.yaml": f"# Mine.\n{written}"})
    ran = shop.repo.run("--record", env=shop.env)
    assert "evals/w/00.yaml: recorded 7 answers" in ran.json["warnings"]
    recorded = shop.repo.read("evals/w/00.yaml")
    assert "# Mine.\n" in recorded
    assert KEY not in recorded
    outside.seen.clear()
    assert shop.repo.run("--record", env=shop.env).only["outcome"] == "passed"
    assert (outside.seen, shop.repo.read("evals/w/00.yaml")) == ([], recorded)


def test_recording_masks_and_says_what_it_leaves_out(shop, outside):
    outside.respond = shop_answers
    own = {"http.request": {"when": {"method": "PUT"}, "status": 204}}
    cases = [{"case_id": "own", "stubs": {"http.request": {"when": {"url": "x"}, "status": 500}}}]
    cases += [{"case_id": name} for name in "ab"]
    shop.results(
        sending(f"{SHOP}/me", f"{SHOP}/logo") | {"stubs": own, "cases": cases}, flags=["--record"]
    )
    put, me = yaml.safe_load(shop.repo.read("evals/w/00.yaml"))["stubs"]["http.request"]
    assert (put, me["when"]["url"]) == (own["http.request"], f"{SHOP}/me")
    assert not any(text in str(me) for text in ("jo.smith", "sk-live"))
    warnings = str(shop.ran.json["warnings"])
    assert "logo` gave no text" in warnings
    assert "#own: not recorded" in warnings


def recorded_and_replayed(shop, outside, cases):
    outside.respond = lambda seen: (200, {}, [seen.url.partition("key=")[0], len(seen.body)])
    cases = [{"case_id": n} | sending(*requests) for n, requests in enumerate(cases)]
    live = [result["output"] for result in shop.results({"cases": cases}, flags=["--record"])]
    outside.seen.clear()
    replayed = [result["output"] for result in shop.repo.run(env=shop.env).json["evals"]]
    assert replayed == live


def test_no_recorded_answer_goes_to_another_request(shop, outside):
    first, second = ([f"{SEARCH}/search", "POST", {"q": "a"} | more] for more in ({}, {"page": 2}))
    cases = [
        [f"{SHOP}/orders", first, f"{SHOP}/projects/a%2Fb", f"{SHOP}/users/jo@gmail.com"],
        [f"{SHOP}/orders?page=2", second, second, first, f"{SHOP}/projects/c%2Fd"],
        [f"{SHOP}/users/al@gmail.com"],
    ]
    recorded_and_replayed(shop, outside, cases)
    assert outside.seen == []


def test_cases_that_masking_would_confuse_are_not_recorded(shop, outside):
    recorded_and_replayed(shop, outside, [[f"{SHOP}/users/{n}%40gmail.com"] for n in ("jo", "al")])
    assert "differ only in secrets or personal data" in str(shop.ran.json["warnings"])
    assert "stubs" not in shop.repo.read("evals/w/00.yaml")


def test_exec_records_what_a_draft_and_a_fork_replay(shop, outside, model):
    outside.respond = shop_answers
    shop.uses(model).write()
    steps = {"ask": {"kind": "llm", "model": "openai", "prompt": "Hi"}}
    steps |= json.loads(shop.repo.read("workflows/w.yaml"))["steps"]
    shop.repo.write({"evals/w/00.yaml": None, "workflows/w.yaml": {"steps": steps}})
    inputs = json.dumps(sending(f"{SHOP}/gone", f"{SHOP}/orders?page=2")["inputs"])
    assert shop.repo.evalbot("exec", "w", "--inputs", inputs, env=shop.env).code == 0
    outside.seen.clear()
    drafted = shop.repo.evalbot("draft", "w:s", env=shop.env)
    assert drafted.code == 0, drafted.text
    [draft] = (shop.repo.root / "evals/w").iterdir()
    gone, orders = yaml.safe_load(draft.read_text())["stubs"]["http.request"]
    assert (gone["status"], orders["when"]["url"]) == (404, f"{SHOP}/orders?page=2")
    forked = shop.repo.evalbot("fork", "@1", "ask", "--prompt", "Hello", env=shop.env)
    assert (forked.code, outside.seen) == (0, []), forked.text


def test_exec_live_delivers_no_write_either(shop, outside):
    shop.write()
    inputs = json.dumps(sending([f"{SHOP}/orders/7", "DELETE"])["inputs"])
    ran = shop.repo.evalbot("exec", "w", "--live", "--inputs", inputs, env=shop.env)
    assert ("a DELETE request is never delivered" in ran.text, outside.seen) == (True, [])


def test_a_tokenizers_vocabulary_is_fetched_once(shop, outside):
    url = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
    asking = sending([f"{url}?secret=1", "GET", None, {"x-mine": "1"}])
    outside.respond = lambda seen: (200, {}, b"<html>Sign in")
    assert "could not be fetched" in shop.ends("error", **asking)
    outside.respond = lambda seen: (200, {}, b"IQ== 0")
    for _ in range(2):
        assert shop.outputs(asking, asking) == [[[200, "IQ== 0"]]] * 2
    assert [(seen.url, "x-mine" in seen.headers) for seen in outside.seen] == [(url, False)] * 2
