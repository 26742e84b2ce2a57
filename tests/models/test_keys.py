"""Endpoints, keys and what must never hold them."""

import pytest

from evalbot.errors import CannotEvaluate, MissingKey
from evalbot.models.endpoint import Endpoint
from evalbot.spec.settings import Model
from evalbot.storage import Storage
from tests.support.model_client import ask, model_at, outcomes, with_models
from tests.support.model_server import FORMATS, Fail, ModelServer

KEY = "sk-test-0123456789"


@pytest.mark.parametrize(
    ("provider", "header", "value"),
    [
        ("openai", "authorization", f"Bearer {KEY}"),
        ("openai-responses", "authorization", f"Bearer {KEY}"),
        ("anthropic", "x-api-key", KEY),
    ],
)
def test_the_named_key_is_sent_without_its_whitespace(provider, header, value):
    with ModelServer() as server:
        model = model_at(server, provider, api_key_env="MY_KEY", headers={"X-Team": "{{ a }}"})
        ask(model, environ={"MY_KEY": f" {KEY}\n"})
    headers = server.requests[0].headers
    assert (headers[header], headers["x-team"]) == (value, "{{ a }}")


@pytest.mark.parametrize("provider", FORMATS)
def test_the_usual_key_is_not_sent_to_another_server(provider):
    with ModelServer() as server:
        ask(model_at(server, provider), environ={"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY})
    assert not {"authorization", "x-api-key"} & {
        name.lower() for name in server.requests[0].headers
    }


@pytest.mark.parametrize("environ", [{}, {"MY_KEY": " \n"}])
def test_a_missing_key_is_named_once(environ):
    async def use(models):
        errors = await outcomes(models, model_at(server, api_key_env="MY_KEY"), 3)
        return errors, models.missing_secrets

    with ModelServer() as server:
        errors, missing = with_models(use, environ=environ)
    assert {type(error) for error in errors} == {MissingKey}
    assert "MY_KEY" in str(errors[0])
    assert (missing, server.requests) == (["MY_KEY"], [])


def test_a_key_or_header_that_cannot_be_sent_is_a_clear_error():
    with ModelServer() as server:
        with pytest.raises(CannotEvaluate, match="MY_KEY holds a character"):
            ask(model_at(server, api_key_env="MY_KEY"), environ={"MY_KEY": f"{KEY}\n{KEY}"})
        with pytest.raises(CannotEvaluate, match="`headers`"):
            ask(model_at(server, headers={"x-team": "two\nlines"}))
    assert server.requests == []


@pytest.mark.parametrize(
    ("provider", "base_url", "url"),
    [
        ("openai", None, "https://api.openai.com/v1/path"),
        ("anthropic", None, "https://api.anthropic.com/v1/path"),
        ("anthropic", "http://127.0.0.1/proxy//", "http://127.0.0.1/proxy/v1/path"),
        ("anthropic", "http://127.0.0.1/v1/", "http://127.0.0.1/v1/path"),
        ("openai", "http://127.0.0.1/openai/?version=1", "http://127.0.0.1/openai/path?version=1"),
    ],
)
def test_the_address_comes_from_the_model_alone(provider, base_url, url):
    environ = dict.fromkeys(["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"], "http://127.0.0.1:9")
    model = Model(provider=provider, model="m", base_url=base_url)
    assert Endpoint(model, environ).url("/path") == url


def test_echoed_credentials_reach_no_error_or_cache(tmp_path):
    token = "tok/0123456789"
    echo = f"{KEY} and {token}"
    with ModelServer(echo) as server:
        model = model_at(server, api_key_env="MY_KEY", headers={"X-Auth": f"Bearer {token}"})
        settings = {"environ": {"MY_KEY": KEY}, "cache": Storage(tmp_path)}
        assert ask(model, **settings).text == echo
        texts = []
        escaped = '{"error": "' + echo.replace("/", "\\/") + '"}'
        for status, body in [(400, escaped), (401, echo), (200, echo), (400, "x" * 390 + KEY)]:
            server.respond = Fail(status, body)
            with pytest.raises(CannotEvaluate) as caught:
                ask(model, "Again", **settings)
            texts.append(str(caught.value))
    assert list(tmp_path.rglob("*.json")) == []
    assert all("[redacte" in text for text in texts)
    assert not any("sk-test" in text or "0123456789" in text for text in texts)


def test_a_redirect_is_not_followed():
    with ModelServer() as elsewhere, ModelServer() as server:
        server.respond = Fail(307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        with pytest.raises(CannotEvaluate, match="base_url"):
            ask(model_at(server))
    assert elsewhere.requests == []
