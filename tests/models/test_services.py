"""Gemini, Azure, Bedrock and the compatible hosts: addresses, keys, formats and prices."""

import json

import pytest

from evalbot.errors import CannotEvaluate
from evalbot.models import lane
from evalbot.models.conversation import Request
from evalbot.models.endpoint import Endpoint
from evalbot.models.forwarding import recognise
from evalbot.models.prices import tariff_of
from evalbot.models.tokens import Tokens
from evalbot.models.wire import format_named, to_call
from evalbot.spec.providers import PROVIDERS
from evalbot.spec.settings import Settings
from evalbot.storage import Storage
from tests.n8n import building as n8n
from tests.support import model_bedrock
from tests.support.model_client import ask, converse, model_at, with_models
from tests.support.model_server import Fail, Say

KEYS = {key: f"key-{key}-0123456789" for service in PROVIDERS.values() for key in service.keys}
ENVIRON = KEYS | {
    "AZURE_OPENAI_ENDPOINT": "https://mine.openai.azure.com/",
    "AWS_REGION": "eu-west-1",
}
AWS = {
    "AWS_ACCESS_KEY_ID": "AKIDEXAMPLE",
    "AWS_SECRET_ACCESS_KEY": "secret-0123456789",
    "AWS_SESSION_TOKEN": "session-0123456789",
    "AWS_DEFAULT_REGION": "eu-west-1",
}
GOOGLE = "generativelanguage.googleapis.com"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
new_formats = pytest.mark.parametrize("provider", ["gemini", "bedrock"])


def recognised(url, body=None, models=None, method="POST"):
    host, _, path = url.partition("/")
    data = json.dumps({"model": "m"} if body is None else body).encode()
    return recognise(Settings(models=models or {}), method, host, f"/{path}", {}, data)


def destination(call):
    """Where it would go, and whose keys with it. Nothing is sent."""
    endpoint = Endpoint(call.model, ENVIRON)
    headers = str(endpoint.headers(call))
    return endpoint.url(call.path, call.query), [name for name in KEYS if KEYS[name] in headers]


def exchanged(call, **options):
    return with_models(lambda models: models.session(models.account()).exchange(call), **options)


@pytest.mark.parametrize(
    ("name", "url", "key"),
    [
        ("gemini:m", f"{GOOGLE}/v1beta/models/m:generateContent", "GEMINI_API_KEY"),
        ("azure:m", "mine.openai.azure.com/openai/v1/chat/completions", "AZURE_OPENAI_API_KEY"),
        (
            "bedrock:m",
            "bedrock-runtime.eu-west-1.amazonaws.com/model/m/converse",
            "AWS_BEARER_TOKEN_BEDROCK",
        ),
        ("openrouter:m", "openrouter.ai/api/v1/chat/completions", "OPENROUTER_API_KEY"),
        ("groq:m", "api.groq.com/openai/v1/chat/completions", "GROQ_API_KEY"),
        ("mistral:m", "api.mistral.ai/v1/chat/completions", "MISTRAL_API_KEY"),
        ("deepseek:m", "api.deepseek.com/v1/chat/completions", "DEEPSEEK_API_KEY"),
        ("xai:m", "api.x.ai/v1/chat/completions", "XAI_API_KEY"),
        ("together:m", "api.together.xyz/v1/chat/completions", "TOGETHER_API_KEY"),
    ],
)
def test_a_step_and_an_app_reach_one_address_with_that_providers_key_alone(name, url, key):
    own = to_call(Request(Settings().model(name), ["Hi"]))
    assert destination(own) == destination(recognised(url).call()) == (f"https://{url}", [key])


@pytest.mark.parametrize(
    ("named", "reached"),
    [
        (
            "theirs.openai.azure.com/openai/deployments/d/embeddings?api-version=1&x=2",
            "mine.openai.azure.com/openai/deployments/d/embeddings?api-version=1",
        ),
        ("API.DeepSeek.com:443/chat/completions", "api.deepseek.com/v1/chat/completions"),
        (f"{GOOGLE}/v1beta/openai/chat/completions", f"{GOOGLE}/v1beta/openai/chat/completions"),
        ("api.openai.com/v1/files/../responses", "api.openai.com/v1/responses"),
    ],
)
def test_an_app_chooses_the_provider_but_not_where_its_key_goes(named, reached):
    assert destination(recognised(named).call())[0] == f"https://{reached}"


@pytest.mark.parametrize(
    "url",
    [
        "api.groq.com.shop.example/openai/v1/chat/completions",
        "api.shop.example/v1/messages",
        "api.openai.com/v1/threads/1/messages",
        "api.openai.com/v1/files",
        f"{GOOGLE}/v1beta/cachedContents",
        "bedrock-runtime.eu-west-1.amazonaws.com/model/a%2F..%2Fb/converse",
    ],
)
def test_any_other_request_is_no_model_call(url):
    assert recognised(url) is None


def test_a_configured_server_is_known_by_its_address_and_gets_only_its_own_key():
    corp = {"model": "m", "base_url": "https://llm.corp.example/v1", "api_key_env": "XAI_API_KEY"}
    models = {"default": "openai:m", "corp": corp}
    call = recognised("llm.corp.example/v1/chat/completions", models=models).call()
    assert destination(call) == ("https://llm.corp.example/v1/chat/completions", ["XAI_API_KEY"])


@pytest.mark.parametrize(
    ("base_url", "keys"),
    [
        ("https://other.openai.azure.com/openai/v1/", ["AZURE_OPENAI_API_KEY"]),
        ("http://other.openai.azure.com", []),
        ("https://proxy.example", []),
    ],
)
def test_azures_usual_key_goes_to_a_base_url_only_at_azure(base_url, keys):
    model = Settings(models={"default": {"model": "azure:m", "base_url": base_url}}).model()
    url, sent = destination(to_call(Request(model, ["Hi"])))
    assert (url.split("/", 3)[3], sent) == ("openai/v1/chat/completions", keys)


@pytest.mark.parametrize(
    ("name", "lacking"), [("azure:m", "AZURE_OPENAI_ENDPOINT"), ("bedrock:m", "AWS_REGION")]
)
def test_an_account_without_an_address_is_not_guessed(name, lacking):
    assert Endpoint(Settings().model(name), KEYS).lacking == lacking


def test_ollamas_mistral_is_a_model_and_no_provider():
    served = Settings(models={"default": {"model": "mistral:7b", "base_url": "http://a.example"}})
    assert (served.model().provider, served.model().model) == ("openai", "mistral:7b")
    assert served.model("mistral:latest").base_url == "http://a.example"
    assert served.model("ollama:llama3:8b").model == "llama3:8b"


@pytest.mark.parametrize(
    "name",
    [
        "gemini:gemini-2.5-flash",
        "azure:gpt-4o",
        "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "openrouter:openai/gpt-4o",
        "groq:openai/gpt-oss-120b",
        "mistral:mistral-large-latest",
        "deepseek:deepseek-chat",
        "xai:grok-4",
        "together:zai-org/GLM-5.3-Flash",
    ],
)
def test_each_provider_has_prices(name):
    assert tariff_of(Settings().model(name))(Tokens(1000, 1000)) > 0


@pytest.mark.parametrize(
    "name", ["a.b-v1:0", "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.a:0"]
)
def test_bedrock_is_signed_on_the_host_and_the_secret_never_sent(model, name):
    ask(model_at(model, "bedrock", model=name, api_key_env="AWS_SECRET_ACCESS_KEY"), environ=AWS)
    [request] = model.requests
    assert request.model == name
    assert model_bedrock.is_signed_with(request, AWS["AWS_SECRET_ACCESS_KEY"])
    assert not model_bedrock.is_signed_with(request, "another")
    assert "/eu-west-1/" in request.headers["authorization"]
    assert request.headers["x-amz-security-token"] == AWS["AWS_SESSION_TOKEN"]
    assert AWS["AWS_SECRET_ACCESS_KEY"] not in str(request.headers)


def test_a_session_token_that_aws_repeats_is_masked(model):
    model.respond = lambda request: Fail(403, {"message": request.headers["x-amz-security-token"]})
    with pytest.raises(CannotEvaluate, match="HTTP 403") as raised:
        ask(model_at(model, "bedrock", api_key_env="AWS_SECRET_ACCESS_KEY"), environ=AWS)
    assert AWS["AWS_SESSION_TOKEN"] not in str(raised.value)


def test_geminis_400_for_a_bad_key_names_the_key(model):
    model.respond = Fail(400, {"error": {"details": [{"reason": "API_KEY_INVALID"}]}})
    with pytest.raises(CannotEvaluate, match="refused GEMINI_API_KEY"):
        ask(model_at(model, "gemini", api_key_env="GEMINI_API_KEY"), environ=KEYS)


@pytest.mark.parametrize(
    ("provider", "section", "spelt"),
    [
        ("gemini", "generationConfig", {"maxOutputTokens": 9, "topP": 1, "stopSequences": ["."]}),
        ("bedrock", "inferenceConfig", {"maxTokens": 9, "topP": 1, "stopSequences": ["."]}),
    ],
)
def test_the_usual_parameters_are_respelt(model, provider, section, spelt):
    params = {"max_tokens": 9, "top_p": 1, "stop": "."}
    request = Request(model_at(model, provider), ["Hi"], params=params)
    converse(request)
    assert model.requests[0].body[section] == spelt
    assert to_call(request).output_cap == 9


@new_formats
@pytest.mark.parametrize("stop", ["done", "cut_off", "refused", "discarded"])
def test_a_reply_is_read_without_its_thoughts_and_with_why_it_stopped(model, provider, stop):
    model.respond = Say("Oslo", stop, thinking="Hm")
    reply = ask(model_at(model, provider))
    assert (reply.text, reply.stop) == ("Oslo", stop)


@pytest.mark.parametrize(
    ("provider", "complaint"),
    [("gemini", "a response mime type is unsupported"), ("bedrock", "no outputConfig field")],
)
def test_a_schema_that_the_model_refuses_is_given_in_words(model, provider, complaint):
    model.respond = [Fail(400, {"message": complaint}), "{}"]
    converse(Request(model_at(model, provider), ["Hi"], schema=SCHEMA))
    native, in_words = model.requests
    assert native.output_format["schema"]["properties"] == SCHEMA["properties"]
    assert (in_words.output_format, "city" in in_words.system) == (None, True)


@pytest.mark.parametrize(
    ("module", "body", "tokens"),
    [
        (
            "gemini",
            {
                "usageMetadata": {
                    "promptTokenCount": 9,
                    "cachedContentTokenCount": 4,
                    "candidatesTokenCount": 2,
                    "thoughtsTokenCount": 5,
                }
            },
            Tokens(9, 7, 4),
        ),
        (
            "converse",
            {
                "usage": {
                    "inputTokens": 1,
                    "outputTokens": 2,
                    "cacheReadInputTokens": 4,
                    "cacheWriteInputTokens": 8,
                }
            },
            Tokens(13, 2, 4, 8),
        ),
    ],
)
def test_thoughts_and_cached_tokens_are_counted(module, body, tokens):
    assert format_named(module).tokens(body) == tokens


@pytest.mark.parametrize("end", [[], [{"throttlingException": {"message": "Slow down"}}]])
def test_a_bedrock_stream_that_breaks_off_is_tried_again(model, monkeypatch, end):
    monkeypatch.setattr(lane, "FIRST_BACKOFF", 0)
    half = {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "Half"}}}
    broken = Fail(
        200, model_bedrock.framed([half, *end]), {"content-type": model_bedrock.STREAM_TYPE}
    )
    model.respond = [broken, "Whole"]
    body = {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    asked = recognised("/bedrock/model/m/converse-stream", body, {"m": model_at(model, "bedrock")})
    assert b"Half" not in exchanged(asked.call()).body
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    "event", [{"messageStop": "done"}, {"throttlingException": None}, {"é": {}}]
)
def test_a_bedrock_stream_of_another_shape_is_no_answer(model, monkeypatch, event):
    monkeypatch.setattr(lane, "FIRST_BACKOFF", 0)
    headers = {"content-type": model_bedrock.STREAM_TYPE}
    model.respond = Fail(200, model_bedrock.framed([event]), headers)
    body = {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    asked = recognised("/bedrock/model/m/converse-stream", body, {"m": model_at(model, "bedrock")})
    with pytest.raises(CannotEvaluate, match="sent no model's answer"):
        exchanged(asked.call())


def test_a_host_that_refuses_to_count_a_stream_is_asked_without(model):
    model.respond = [Fail(422, {"detail": "stream_options: extra_forbidden"}), "Hello"]
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
    asked = recognised(
        "api.mistral.ai/v1/chat/completions", body, {"m": model_at(model, "mistral")}
    )
    assert b"[DONE]" in exchanged(asked.call()).body
    assert model.requests[1].body == body


def test_gemini_may_not_call_an_mcp_server():
    with pytest.raises(CannotEvaluate, match="MCP server"):
        recognised(f"{GOOGLE}/v1beta/models/m:generateContent", {"tools": {"mcp_servers": [{}]}})


def test_geminis_answers_without_ids_pair_with_their_calls_in_order():
    calls = [{"functionCall": {"name": "find", "args": {"n": n}}} for n in (1, 2)]
    answers = [{"function_response": {"name": "find", "response": {"result": n}}} for n in "ab"]
    body = {"contents": [{"role": "model", "parts": calls}, {"parts": answers}]}
    asked = recognised(f"{GOOGLE}/v1beta/models/m:generateContent", body).asked
    assert [(a.call.args["n"], a.value) for a in asked.tool_answers()] == [(1, "a"), (2, "b")]


@pytest.mark.parametrize("module", sorted({f for s in PROVIDERS.values() for f in s.formats}))
@pytest.mark.parametrize(
    "junk",
    [
        None,
        1,
        "a",
        [None],
        [[]],
        {"parts": 1},
        [{"role": [], "content": [1, {}], "parts": [{"functionResponse": {}}]}],
    ],
)
def test_a_request_of_any_shape_can_be_read(module, junk):
    keys = ("messages", "input", "contents", "tools", "toolConfig", "system", "systemInstruction")
    asked = format_named(module).read_request("m", dict.fromkeys(keys, junk))
    assert asked.tools == ()


def test_sound_passes_both_ways_as_bytes_and_is_cached(model, tmp_path):
    sound = bytes(range(256))
    served = Settings(models={"default": model_at(model)})

    def post(path, content_type, data):
        asked = recognise(served, "POST", "", path, {"content-type": content_type}, data)
        return exchanged(asked.call(), cache=Storage(tmp_path))

    model.respond = [Fail(200, sound, {"content-type": "audio/mpeg"}), Fail(200, {"text": "Hi"})]
    for boundary in (b"one", b"two"):
        spoken = post("/v1/audio/speech", "application/json", b'{"model": "tts", "input": "Hi"}')
        assert (spoken.body, spoken.content_type) == (sound, "audio/mpeg")
        field = b"--" + boundary + b"\r\nContent-Disposition: form-data; name="
        form = field + b'"model"\r\n\r\nwhisper\r\n' + field + b'"file"; filename="a"\r\n\r\n'
        form += sound + b"\r\n--" + boundary + b"--\r\n"
        kind = f"multipart/form-data; boundary={boundary.decode()}"
        assert json.loads(post("/v1/audio/transcriptions", kind, form).body) == {"text": "Hi"}
    assert len(model.requests) == 2
    assert sound in model.requests[1].data
    post("/v1/audio/transcriptions", kind, form.replace(b"\xfe", b"\xfd"))
    assert len(model.requests) == 3


@pytest.mark.parametrize("provider", ["gemini", "bedrock", "azure", "groq"])
def test_a_judge_can_be_of_any_provider(repo, model, provider):
    model.respond = ["Hello", '{"reason": "It does", "pass": true}']
    served = {"default": {"provider": provider, "model": "m", "base_url": model.url}}
    files = {
        "evalbot.yaml": {"models": served},
        "workflows/w.yaml": {"steps": {"s": {"kind": "llm", "prompt": "Hi"}}},
        "evals/w/e.yaml": {"step": "s", "expect": [{"judge": "It greets"}]},
    }
    assert repo.write(files).run().only["outcome"] == "passed"
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("role", "provider", "cap", "section"),
    [
        ("ai.lmChatGoogleGemini", "gemini", "maxOutputTokens", "generationConfig"),
        ("ai.lmChatAwsBedrock", "bedrock", "maxTokensToSample", "inferenceConfig"),
    ],
)
def test_n8ns_model_nodes_speak_their_providers_format(repo, model, role, provider, cap, section):
    chain = n8n.node("AI", "ai.chainLlm", 1.7, {"promptType": "define", "text": "Hi"})
    served = n8n.node("M", role, 1, {"model": "own", "options": {cap: 9, "temperature": 0}})
    wires = [("Start", "AI"), ("M", "AI", "ai_languageModel")]
    flow = n8n.workflow([n8n.start(), chain, served], wires)
    models = {"any": {"provider": provider, "model": "m", "base_url": model.url}}
    n8n.replayed(repo, flow, {"a": n8n.an_eval("AI", {"Start": [{}]})}, models=models)
    [request] = model.requests
    assert (request.format, request.model) == (provider, "own")
    assert sorted(request.body[section].values()) == [0, 9]
