import asyncio
import gzip
import os
import shutil
import socket
import ssl
import subprocess
from contextlib import closing, suppress

import pytest

from evalbot.errors import CannotEvaluate, Unavailable
from evalbot.models.http import HttpClient, NoResponse
from tests.support.model_client import ask, model_at, outcome, with_models
from tests.support.model_server import Fail, ModelServer
from tests.support.needs import lacking


@pytest.mark.parametrize(
    ("variable", "no_proxy", "answer"),
    [
        ("HTTP_PROXY", "", "proxy"),
        ("http_proxy", "example.com", "proxy"),
        ("HTTP_PROXY", "example.com, 127.0.0.1", "server"),
        ("HTTP_PROXY", "::1,127.0.0.0/8", "server"),
        ("HTTP_PROXY", "::1,10.0.0.0/8", "proxy"),
        ("HTTPS_PROXY", "", "server"),
    ],
)
def test_the_environments_proxy_is_used(variable, no_proxy, answer):
    with ModelServer("server") as server, ModelServer("proxy") as proxy:
        environ = {variable: proxy.url.removesuffix("/v1"), "NO_PROXY": no_proxy}
        assert ask(model_at(server), environ=environ).text == answer


def test_cookies_are_not_sent_back():
    async def use(models):
        model = model_at(server, base_url=server.url.replace("127.0.0.1", "localhost"))
        return await outcome(models, model)

    cookie = Fail(503, headers={"Set-Cookie": "id=1", "Retry-After": "0"})
    with ModelServer([cookie, "ok"]) as server:
        assert with_models(use).text == "ok"
    assert "cookie" not in server.requests[1].headers


@pytest.mark.parametrize(
    "kind",
    [
        "rsa:2048",
        "ed25519",
        "ec -pkeyopt ec_paramgen_curve:P-521",
        "ec -pkeyopt ec_paramgen_curve:P-256 -addext basicConstraints=CA:FALSE",
    ],
)
def test_a_private_certificate_is_trusted_only_when_a_bundle_names_it(tmp_path, kind):
    if not shutil.which("openssl"):
        lacking("needs openssl")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = f"openssl req -x509 -newkey {kind} -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *options], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ModelServer(ssl=context) as server:
        model = model_at(server, price={"input": 0, "output": 0})
        for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
            assert ask(model, environ={variable: str(certificate)}).text == "ok"
        shutil.copy(certificate, tmp_path / "5ad8a5d6.0")
        assert ask(model, environ={"REQUESTS_CA_BUNDLE": str(tmp_path)}).text == "ok"
        with pytest.raises(Unavailable, match="an authority that SSL_CERT_FILE lacks"):
            ask(model)
        misnamed = model_at(server, base_url=server.url.replace("127.0.0.1", "localhost"))
        with pytest.raises(Unavailable, match="no secure connection"):
            ask(misnamed, environ={"SSL_CERT_FILE": str(certificate)})
        with pytest.raises(CannotEvaluate, match="REQUESTS_CA_BUNDLE names no"):
            ask(model, environ={"REQUESTS_CA_BUNDLE": str(tmp_path / "absent.pem")})


OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
ZIPPED = b"HTTP/1.1 200\r\nContent-Encoding: gzip\r\n\r\n"
BOMB = gzip.compress(b"0" * 2**24, 1)


def exchange(
    answer, url="http://HERE/", method="GET", environ=None, meanwhile=None, lingers=False, **options
):
    """What a server that sends these bytes is sent, and the response or the fault."""
    heard = []

    async def serve(reader, writer):
        with closing(writer), suppress(ConnectionError, asyncio.CancelledError):
            if url == "https://HERE/":
                await reader.read(2**16)
                return
            heard.append((await reader.readuntil(b"\r\n\r\n")).decode())
            if meanwhile:
                meanwhile(writer.get_extra_info("peername"))
            writer.write(answer or b"")
            if lingers or answer is None:
                await reader.read()

    async def both():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            here = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            variables = {name: v.replace("HERE", here) for name, v in (environ or {}).items()}
            with closing(HttpClient(variables)) as client:
                try:
                    address = url.replace("HERE", here)
                    return await client.request(method, address, most_bytes=10_000, **options)
                except NoResponse as fault:
                    return fault

    came = asyncio.run(both())
    return "".join(heard), came


@pytest.mark.parametrize(
    ("answer", "body"),
    [
        (OK, b"ok"),
        (b"HTTP/1.0 200 OK\r\nX: \xe9\r\n\r\nok", b"ok"),
        (b"HTTP/1.1 200\nX : y\nZ: a\n b\nContent-Length: 2\n\nok", b"ok"),
        (b"HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nX: y\r\n\r\n", b"ok"),
        (ZIPPED + gzip.compress(b"o") + gzip.compress(b"k"), b"ok"),
        (ZIPPED, b""),
        (ZIPPED + BOMB, None),
    ],
    ids=["plain", "until the end", "sloppy", "with a trailer", "compressed", "empty", "too long"],
)
def test_a_response_is_read_up_to_the_limit(answer, body):
    assert exchange(answer)[1].body == body


@pytest.mark.parametrize(
    ("answer", "request_", "kind", "cause"),
    [
        (b"", {}, "broken", "broke"),
        (OK[:-1], {}, "broken", "broke"),
        (b"hello\r\n\r\n", {}, "broken", "broke"),
        (ZIPPED + b"ok", {}, "broken", "gzip"),
        (ZIPPED + gzip.compress(b"ok")[:-4], {}, "broken", "gzip"),
        (None, {"seconds": 0.1}, "slow", "reply in 0.1 s"),
        (OK, {"url": "http://127.0.0.1:1/"}, "unreachable", "connection refused"),
        (OK, {"environ": {"HTTP_PROXY": "me:s3cret@127.0.0.1:1"}}, "unreachable", "at the proxy"),
        (
            b"HTTP/1.1 407 No\r\n\r\n",
            {"url": "https://127.0.0.1:1/", "environ": {"HTTPS_PROXY": "me:s3cret@HERE"}},
            "unreachable",
            "HTTP 407",
        ),
        (
            b"HTTP/1.1 407 No\r\n\r\n",
            {"environ": {"HTTP_PROXY": "HERE"}},
            "unreachable",
            "HTTP 407",
        ),
        (OK[:-1], {"seconds": 0.1, "lingers": True}, "slow", "reply in 0.1 s"),
        (None, {"url": "https://HERE/"}, "unreachable", "TLS handshake"),
        (OK, {"headers": {"x": "s3cret\r\ny: z"}}, "invalid", "not valid"),
        (OK, {"url": "ftp://HERE/"}, "invalid", "not valid"),
        (OK, {"url": "http://HERE\\@127.0.0.1:1/"}, "invalid", "not valid"),
    ],
)
def test_a_fault_is_named_without_the_requests_secrets(answer, request_, kind, cause):
    _, fault = exchange(answer, query={"key": "s3cret"}, **request_)
    assert (fault.kind, cause in str(fault), "s3cret" in str(fault)) == (kind, True, False)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (b"text/plain; charset=ISO-8859-1", b"caf\xe9"),
        (b"application/json", "\ufeffcafé".encode()),
        (b"text/plain; charset=unheard-of", "café".encode()),
    ],
)
def test_text_is_read_as_the_server_declares_it(kind, body):
    assert exchange(b"HTTP/1.1 200\r\nContent-Type: %s\r\n\r\n%s" % (kind, body))[1].text == "café"


def test_a_request_has_what_servers_insist_on():
    sent, _ = exchange(OK, "http://me:pw@HERE/a\\..\\b?c=1", "POST", query={"d": "é f"})
    assert sent.startswith("POST /a%5C..%5Cb?c=1&d=%C3%A9+f HTTP/1.1")
    assert "accept-encoding: identity\r\n" in sent
    for line in ("content-length: 0", "user-agent: evalbot/", "authorization: Basic bWU6cHc="):
        assert line in sent


def test_a_requests_own_headers_replace_the_usual_ones():
    sent, _ = exchange(OK, headers={"User-Agent": "mine", "Accept": "text/csv"})
    assert (sent.count("user-agent: "), sent.count("accept: ")) == (1, 1)
    assert ("user-agent: mine" in sent, "accept: text/csv" in sent) == (True, True)


@pytest.mark.parametrize("url", ["http://HERE/v1/chat", "http://HERE/v1/a b", "HTTP://HERE/v1"])
def test_an_address_is_sent_alike_whether_or_not_a_proxy_is_set(url):
    alone, _ = exchange(OK, url)
    exempt, _ = exchange(OK, url, environ={"HTTP_PROXY": "127.0.0.1:1", "NO_PROXY": "127.0.0.1"})
    assert alone.startswith("GET /v1")
    assert alone.splitlines()[0] == exempt.splitlines()[0]


def test_a_connection_sends_probes_while_the_model_thinks():
    found = []

    def look_at(address):
        for number in os.listdir("/dev/fd"):
            with suppress(OSError):
                own = socket.socket(fileno=int(number))
                if own.family == socket.AF_INET and own.getsockname() == address:
                    found.append(bool(own.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))
                    found.append(own.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL))
                own.detach()

    exchange(OK, meanwhile=look_at)
    assert found == [True, 60]
