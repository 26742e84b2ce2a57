"""Every request of an app's that is no model call is a call of `http.request`."""

import json

import pytest
from genai_prices.update_prices import DEFAULT_UPDATE_URL

from tests.support.apps import given

SHOP = "https://api.shop.example"
FETCHES = """
import json, urllib.error, urllib.request

def run(url, method="GET", body=None, headers={}):
    request = urllib.request.Request(url, body and body.encode(), headers, method=method)
    try:
        response = urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        response = error
    except OSError:
        return "swallowed"
    return [response.status, response.headers["content-type"], response.read().decode("latin-1")]
"""


def stubs(*listed):
    return {"stubs": {"http.request": list(listed)}}


def request(url, **more):
    return {"inputs": {"url": url, **more}}


def called(**arguments):
    return {"expect": [{"called": "http.request", "with": arguments, "times": 1}]}


def test_requests_are_caught_at_any_address(app):
    urls = f"{SHOP}/a", "http://shop.example/a", "https://shop.example:8443/a", "http://192.0.2.7/a"
    evals = [request(url) | stubs({"when": {"url": url}, "returns": url}) for url in urls]
    assert [output[2] for output in app.python(FETCHES).outputs(*evals)] == list(urls)


def test_a_client_that_ignores_the_proxy(app):
    app.python("""
        import http.client
        def run():
            try:
                connection = http.client.HTTPSConnection("api.shop.example")
                connection.request("GET", "/a")
                return connection.getresponse().read().decode()
            except OSError:
                return "swallowed"
    """)
    if app.mode == "docker":
        assert app.output(**stubs({"returns": "caught"})) == "caught"
    else:
        assert "`api.shop.example` was not caught" in app.ends("error")


NODE = """
import https from "node:https";
const viaAgent = (url) => new Promise((resolve, reject) =>
  https.get(url, (response) => response.on("data", (d) => resolve(`${d}`))).on("error", reject));
export const run = async ({ url }) => [await (await fetch(url)).text(), await viaAgent(url)];
"""


def test_node_in_a_container(contained):
    urls = f"{SHOP}/a", "https://shop.example:8443/a", "https://127.0.0.9/a"
    evals = [request(url) | stubs({"when": {"url": url}, "returns": url}) for url in urls]
    assert contained.javascript(NODE).outputs(*evals) == [[url, url] for url in urls]


CONNECTS = """
import http.client, os, socket, ssl, subprocess

def through_the_proxy(host, port):
    proxy = http.client.HTTPConnection(os.environ["HTTP_PROXY"].rpartition("/")[2])
    proxy.set_tunnel(host, port)
    proxy.connect()
    return proxy.sock

def run(how, host="", port=9):
    try:
        if how == "direct":
            socket.create_connection((host, port))
        elif how == "program":
            subprocess.run(["bash", "-c", f"echo >/dev/tcp/{host}/{port}"])
        elif how == "grpc":
            context = ssl.create_default_context()
            context.set_alpn_protocols(["h2"])
            context.wrap_socket(through_the_proxy(host, port), server_hostname=host).recv(1)
        elif how == "plain grpc":
            (tunnel := through_the_proxy(host, port)).sendall(b"PRI * HTTP/2.0\\r\\n\\r\\n")
            tunnel.recv(1)
        elif how == "own address":
            socket.gethostbyname(socket.gethostname())
            socket.socket(type=socket.SOCK_DGRAM).connect((host, port))
    except OSError:
        pass
    return "swallowed"
"""


def connects(how, host, port=9):
    return {"inputs": {"how": how, "host": host, "port": port}}


def test_a_connection_that_is_not_caught_is_an_error_although_it_is_swallowed(contained):
    hosts = {"direct": "db.example", "program": "mail.example"}
    hosts |= {"grpc": "vectors.example", "plain grpc": "queue.example"}
    tried = [*hosts.items(), ("direct", "127.0.0.9")]
    results = contained.python(CONNECTS).results(*(connects(*each) for each in tried))
    for (how, host), result in zip(tried, results, strict=True):
        assert (result["outcome"], f"`{host}` was not caught" in result["reason"]) == (
            "error",
            True,
        )
        assert ("gRPC" in result["reason"]) == ("grpc" in how)


def test_connections_that_are_no_requests_to_the_outside(contained):
    evals = connects("own address", "127.0.0.9"), connects("direct", "localhost")
    evals += (connects("plain grpc", "collector.example", 4317),)
    assert contained.python(CONNECTS).outputs(*evals) == ["swallowed"] * 3


def test_a_local_connection_to_any_port_is_an_error(local):
    reason = local.python(CONNECTS).ends("error", **connects("direct", "shop.example", 8443))
    assert "`shop.example` was not caught" in reason


def test_an_import_that_connects_is_an_error_in_every_replay(contained):
    contained.python(f"{CONNECTS}\nrun('direct', 'db.example')\nmark = lambda: 1", call="app:mark")
    assert [result["outcome"] for result in contained.results(*[{}] * 3)] == ["error"] * 3


def test_a_connection_of_nodes_that_is_not_http_is_an_error(app):
    app.javascript("""
        import net from "node:net";
        export const run = ({ host }) => new Promise((end) =>
          net.connect(9, host).on("error", () => end("swallowed")));
    """)
    hosts = "db.example", "127.0.0.9"
    for host, result in zip(hosts, app.results(*given("host", *hosts)), strict=True):
        assert f"`{host}` was not caught" in result["reason"]


def test_a_local_node_is_caught_or_said_not_to_be(local):
    local.javascript("export const run = ({ url }) => fetch(url).catch(() => 'swallowed')")
    assert "api.shop.example" in local.ends("error", **request(f"{SHOP}/a"))


@pytest.mark.parametrize("supervisor", ["node", "python"])
def test_large_binary_bodies_pass_whole(contained, supervisor):
    data = bytes(range(256)) * 8000
    (contained.repo.root / "logo.png").write_bytes(data)
    script = f"""
import urllib.request as u
got = u.urlopen("{SHOP}/logo").read()
assert got == open("logo.png", "rb").read()
print(u.urlopen("{SHOP}/upload", got).headers["content-type"])
"""
    contained.repo.write({"get.py": script})
    if supervisor == "node":
        contained.javascript("""
            import { execSync } from "child_process";
            export const run = () => `${execSync("python3 get.py")}`;
        """)
    else:
        contained.command("python3 get.py")
    output = contained.output(**stubs({"file": "logo.png"}), **called(body="[2048000 bytes]"))
    assert "image/png" in json.dumps(output)


def test_what_a_stub_answers(local):
    listed = stubs(
        {"when": {"method": "get", "url": f"{SHOP}/orders/*"}, "returns": {"total": 30}},
        {"when": {"url": f"{SHOP}/find?page=2&q=*"}, "returns": "second"},
        {"when": {"query": {"page": 3}}, "status": 404},
        {"when": {"url": SHOP}, "returns": "<p>", "headers": {"Content-Type": "text/html"}},
        {"when": {"url": "*/down"}, "fails": "no connection"},
    )
    paths = "/orders/7?x=1", "/find?q=a&page=2", "/find?page=3", "/", "/down"
    text = "text/plain; charset=utf-8"
    assert local.python(FETCHES).outputs(*(request(SHOP + path) | listed for path in paths)) == [
        [200, "application/json", '{"total": 30}'],
        [200, text, "second"],
        [404, text, ""],
        [200, "text/html", "<p>"],
        "swallowed",
    ]


def test_what_checks_see_of_a_request(local):
    def post(body, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        sent = request(f"{SHOP}/refunds?a=1&a=2", method="POST", body=body, headers=headers)
        return sent | stubs({"returns": {}})

    part = (
        '--b\r\ncontent-disposition: form-data; name="f"; filename="a.txt"\r\n\r\nhi\r\n--b--\r\n'
    )
    no_refund = {"not_called": "http.request", "with": {"method": "post", "url": "*/refunds"}}
    results = local.python(FETCHES).results(
        post('{"amount": 30}', authorization="Bearer t0ken") | called(body={"amount": 30}),
        post("amount=30&note=a+b") | called(body={"amount": 30, "note": "a b"}),
        post(part, content_type="multipart/form-data; boundary=b")
        | called(body={"f": {"filename": "a.txt", "content": "hi"}}, query={"a": [1, 2]}),
        post('{"amount": 31}') | called(body={"amount": 30}),
        post("{}") | {"expect": [no_refund]},
    )
    assert [result["outcome"] for result in results] == ["passed"] * 3 + ["failed"] * 2
    assert results[0]["calls"][0]["args"]["headers"]["authorization"] == "[redacted]"


def test_a_forbidden_request_does_not_pass_by_a_slip_in_the_check(local):
    sent = request(f"{SHOP}/refunds", headers={"Authorization": "Bearer x"}) | stubs({"returns": 1})
    slips = [
        ({"methd": "GET"}, "error", "has no `methd`"),
        ({"url": "/refunds"}, "error", "start `/refunds` with"),
        ({"url": "api.shop.example/*"}, "error", "the whole address"),
        ({"headers": {"authorization": "Bearer x"}}, "error", "is masked"),
        ({"url": f"{SHOP}:443/refunds"}, "failed", ""),
        ({"url": f"{SHOP}:4430/refunds"}, "passed", ""),
        ({"url": "http*/orders"}, "passed", ""),
    ]
    checks = [{"not_called": "http.request", "with": wanted} for wanted, _, _ in slips]
    results = local.python(FETCHES).results(*(sent | {"expect": [check]} for check in checks))
    for result, (_, outcome, message) in zip(results, slips, strict=True):
        assert (result["outcome"], message in str(result)) == (outcome, True)


def test_a_model_call_to_an_unknown_host_names_the_setting(local):
    sent = request("https://models.example/v1/chat/completions", method="POST", body="{}")
    assert "`base_url: https://models.example/v1`" in local.python(FETCHES).ends("error", **sent)


def test_an_app_that_sends_nothing_is_seen_not_to(local):
    local.python("def run(): return 1")
    assert local.output(expect=[{"not_called": "http.request"}]) == 1


def test_the_error_for_an_unanswered_request_has_the_stub_to_paste(local):
    import yaml

    sent = request(f"{SHOP}/refunds?id=7", method="POST")
    reason = local.python(FETCHES).ends("error", **sent)
    assert f"`POST {SHOP}/refunds`" in reason
    pasted = yaml.safe_load(reason.split("`")[-2])
    assert local.output(**sent, **pasted) == [200, "application/json", "{}"]


def test_a_request_that_the_app_does_not_wait_for_counts(contained):
    contained.python("""
        import os, socket
        def run():
            socket.create_connection(("shop.example", 80)).sendall(
                b"DELETE /orders/7 HTTP/1.1\\r\\nhost: shop.example\\r\\n\\r\\n")
    """)
    for result in contained.results(*[{}] * 5):
        assert "DELETE http://shop.example/orders/7" in result["reason"]


LATER = """
import asyncio, threading, time, urllib.request
from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor()

def send(wait=0.1):
    time.sleep(wait)
    urllib.request.urlopen("http://shop.example/refunds", b"{}")

async def later():
    await asyncio.sleep(0.1)
    send()

async def with_a_task():
    asyncio.create_task(later())

def run(how):
    if how == "task":
        return with_a_task()
    if how == "pool":
        pool.submit(send)
    elif how == "timer":
        threading.Timer(0.1, send).start()
    else:
        threading.Thread(target=send, args=[how], daemon=True).start()
"""


def test_a_request_after_the_function_has_returned_counts(local):
    fields = stubs({"returns": 1}) | called(method="POST")
    local.python(LATER).outputs(*(e | fields for e in given("how", "task", "pool", "timer", 0.1)))


def test_a_request_after_a_node_function_has_returned_counts(contained):
    contained.javascript(f"export const run = () => void setTimeout(fetch, 50, '{SHOP}/a')")
    contained.output(**stubs({"returns": 1}), **called(url=f"{SHOP}/a"))


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_work_that_never_ends_is_off_the_clock(local, language):
    if language == "python":
        local.python(LATER, timeout=1.9)
    else:
        local.javascript("export const run = () => void setInterval(() => {}, 100)", timeout=1.9)
    local.output(inputs={"how": 100}, expect=[{"max_seconds": 1.9}])


def test_a_client_that_trusts_only_its_own_authorities(local):
    local.python(f"""
        import ssl, time, urllib.request
        def run():
            try:
                urllib.request.urlopen("{SHOP}", context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
            except OSError:
                return "swallowed"
    """)
    assert "refused evalbot's certificate" in local.ends("error")


def test_the_usual_clients_trust_the_gateway(local):
    local.python(f"""
        import asyncio, ssl, aiohttp, certifi, httpx2, requests
        async def run():
            own = ssl.create_default_context(cafile=certifi.where())
            async with aiohttp.ClientSession(trust_env=True) as session:
                posted = await session.post("{SHOP}", json={{"a": 1}}, compress=True, ssl=own)
                many = await asyncio.gather(*(session.get("{SHOP}") for _ in range(30)))
                return [await posted.text(), await many[-1].text(),
                        requests.get("{SHOP}").text, httpx2.get("{SHOP}").text]
    """)
    assert local.output(**stubs({"returns": "ok"}), **called(body={"a": 1})) == ["ok"] * 4


def test_libraries_own_requests_are_answered_and_are_no_calls(local):
    posthog = "https://us.i.posthog.com/batch/"
    prices = "https://raw.githubusercontent.com/BerriAI/litellm/main/prices.json"
    none = {"expect": [{"not_called": "http.request"}]} | stubs({"returns": 1})
    named = stubs({"when": {"url": posthog}, "status": 202}) | called()
    evals = request(posthog, method="POST") | none, request(prices) | none, request(posthog) | named
    evals += (request(DEFAULT_UPDATE_URL) | none,)
    assert [output[0] for output in local.python(FETCHES).outputs(*evals)] == [200, 404, 202, 404]


@pytest.mark.parametrize(("url", "imports"), [("https://us.i.posthog.com/e/", 1), (SHOP, 3)])
def test_an_import_is_done_again_only_for_the_apps_own_request(local, url, imports):
    source = f"{FETCHES}\nimport os\nrun({url!r})\nMARK = os.urandom(8).hex()\nmark = lambda: MARK"
    outputs = local.python(source, call="app:mark").outputs(*[stubs({"returns": 1})] * 3)
    assert len(set(outputs)) == imports


def test_another_users_process_cannot_use_a_local_gateway(local):
    local.python("""
        import os, re, socket
        def run(line):
            port = int(re.search(r"127.0.0.1:(\\d+)", os.environ["HTTP_PROXY"])[1])
            with socket.create_connection(("127.0.0.1", port)) as connection:
                connection.sendall(f"{line} HTTP/1.1\\r\\nhost: shop.example\\r\\n\\r\\n".encode())
                return connection.recv(12).decode()
    """)
    lines = "GET /a", "GET http://shop.example/a", "CONNECT shop.example:443"
    assert local.outputs(*given("line", *lines)) == ["HTTP/1.1 404", "HTTP/1.1 404", ""]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (stubs({"file": "gone.png"}), "gone.png"),
        (stubs({"file": "app.py", "returns": 1}), "keep one"),
        (stubs({"status": 404, "fails": "x"}), "either `returns` or `fails`"),
        (stubs({"headers": {"a": "b\nc: d"}}), "one line"),
        ({"stubs": {"slack.post": {"status": 404}}}, "only for `http.request`"),
    ],
)
def test_a_stub_that_is_wrong(local, written, message):
    local.python(FETCHES).write(written)
    ran = local.repo.run()
    assert (ran.code, "evals/w/00.yaml:" in ran.text, message in ran.text) == (2, True, True)


def test_a_call_that_gets_only_a_value_does_not_drop_a_status(local):
    step = {"kind": "python", "code": "return tools.call('http.request', {})"}
    local.repo.write({"workflows/w.yaml": {"steps": {"s": step}}})
    assert "use `returns` or `fails`" in local.ends("error", **stubs({"status": 500}))
