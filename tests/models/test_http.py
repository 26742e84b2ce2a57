import os
import shutil
import ssl
import subprocess

import pytest

from evalbot.errors import CannotEvaluate, Unavailable
from tests.support.model_client import ask, model_at, outcome, with_models
from tests.support.model_server import Fail, ModelServer
from tests.support.needs import lacking


@pytest.mark.parametrize(
    ("variable", "no_proxy", "answer"),
    [
        ("HTTP_PROXY", "", "proxy"),
        ("http_proxy", "example.com", "proxy"),
        ("HTTP_PROXY", "example.com, 127.0.0.1", "server"),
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


def test_a_private_certificate_is_trusted_only_when_a_bundle_names_it(tmp_path):
    if not shutil.which("openssl"):
        lacking("needs openssl")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *options], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ModelServer(ssl=context) as server:
        model = model_at(server, price={"input": 0, "output": 0})
        for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
            assert ask(model, environ={variable: str(certificate)}).text == "ok"
        with pytest.raises(Unavailable, match="SSL_CERT_FILE"):
            ask(model)
        with pytest.raises(CannotEvaluate, match="REQUESTS_CA_BUNDLE names no"):
            ask(model, environ={"REQUESTS_CA_BUNDLE": str(tmp_path / "absent.pem")})


@pytest.mark.parametrize("named", [None, "/some/bundle.pem"])
def test_opening_a_session_leaves_the_certificate_variable_as_it_was(monkeypatch, named):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    if named:
        monkeypatch.setenv("SSL_CERT_FILE", named)
    with ModelServer() as server:
        ask(model_at(server))
    assert os.environ.get("SSL_CERT_FILE") == named
