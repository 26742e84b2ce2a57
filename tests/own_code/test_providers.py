"""Apps on Gemini, Azure, Bedrock and the compatible hosts, with their real SDKs."""

import pytest

from tests.support.apps import App, given
from tests.support.model_server import Say, UseTools

SDKS = {
    "gemini": """
        from google import genai
        from google.genai import types
        def refund(amount: int) -> str:
            "Pays money back."
            return "the app's own answer"
        def run(stream):
            picture = types.Part.from_bytes(data=bytes(range(256)), mime_type="image/png")
            config = {"tools": [refund], "system_instruction": "Be brief."}
            with genai.Client() as client:
                chat = client.chats.create(model="test", config=config)
                if stream:
                    return "".join(c.text or "" for c in chat.send_message_stream(["Hi", picture]))
                return chat.send_message(["Hi", picture]).text
    """,
    "bedrock": """
        import boto3, json, os
        url = os.environ["EVALBOT_GATEWAY"] + "/bedrock"
        client = boto3.client("bedrock-runtime", endpoint_url=url)
        TOOL = {"toolSpec": {"name": "refund", "inputSchema": {"json": {"type": "object"}}}}
        def ask(messages, stream):
            request = dict(modelId="test", messages=messages, toolConfig={"tools": [TOOL]})
            request["system"] = [{"text": "Be brief."}]
            if not stream:
                return client.converse(**request)["output"]["message"]["content"][0]
            text, use = "", None
            for event in client.converse_stream(**request)["stream"]:
                use = event.get("contentBlockStart", {}).get("start", {}).get("toolUse", use)
                delta = event.get("contentBlockDelta", {}).get("delta", {})
                text += delta.get("text") or delta.get("toolUse", {}).get("input", "")
            return {"toolUse": use | {"input": json.loads(text)}} if use else {"text": text}
        def run(stream):
            picture = {"image": {"format": "png", "source": {"bytes": bytes(range(256))}}}
            messages = [{"role": "user", "content": [{"text": "Hi"}, picture]}]
            block = ask(messages, stream)
            result = {"toolUseId": block["toolUse"]["toolUseId"], "content": [{"json": {"own": 1}}]}
            messages.append({"role": "assistant", "content": [block]})
            messages.append({"role": "user", "content": [{"toolResult": result}]})
            return ask(messages, stream)["text"]
    """,
    "azure": """
        from openai import AzureOpenAI
        client = AzureOpenAI()
        TOOL = {"type": "function", "function": {"name": "refund", "strict": True}}
        def ask(messages, stream):
            request = dict(model="test", messages=messages, tools=[TOOL])
            if not stream:
                return client.chat.completions.create(**request).choices[0].message
            with client.chat.completions.stream(**request) as events:
                return events.get_final_completion().choices[0].message
        def run(stream):
            messages = [{"role": "system", "content": "Be brief."}]
            messages.append({"role": "user", "content": "Hi"})
            [call] = ask(messages, stream).tool_calls
            function = {"name": "refund", "arguments": call.function.arguments}
            made = {"id": call.id, "type": "function", "function": function}
            messages.append({"role": "assistant", "tool_calls": [made]})
            messages.append({"role": "tool", "tool_call_id": call.id, "content": "own"})
            return ask(messages, stream).content
    """,
}
KEY_HEADERS = {"gemini": "x-goog-api-key", "bedrock": "authorization", "azure": "api-key"}


@pytest.mark.parametrize("provider", SDKS)
def test_an_sdk_is_keyed_metered_and_cached_and_its_tool_calls_seen(local, model, provider):
    def respond(request):
        if request.tool_answers:
            return Say(f"Told: {request.tool_answers[0]}", usage=(50, 3))
        return UseTools(("refund", {"amount": 30}), usage=(50, 4))

    model.respond = respond
    local.uses(model, provider, api_key_env="REAL_KEY").python(SDKS[provider])
    local.env["REAL_KEY"] = "marker-0123456789"
    cases = [case | {"stubs": {"refund": [{"returns": "paid"}]}} for case in given("stream", 0, 1)]
    for result in local.results(*cases):
        assert result["output"] == "Told: paid", result["reason"]
        calls = [(call["tool"], call["args"], call["source"]) for call in result["calls"]]
        assert calls == [("refund", {"amount": 30}, "stub")]
        usage = result["usage"]
        assert (usage["turns"], usage["input_tokens"], usage["output_tokens"]) == (2, 100, 7)
        assert usage["cost_usd"] == pytest.approx(114e-6)
    assert [request.is_stream for request in model.requests] == [False, False, True, True]
    for request in model.requests:
        assert request.headers[KEY_HEADERS[provider]].endswith("marker-0123456789")
        assert "held-by-evalbot" not in str(request.headers)
        assert (request.model, request.system, request.prompt) == ("test", "Be brief.", "Hi")
    del local.env["REAL_KEY"]
    assert local.outputs(*cases) == ["Told: paid"] * 2
    assert len(model.requests) == 4


def test_geminis_embeddings_are_paid_for_but_are_no_turn(local, model):
    source = """
        from google import genai
        def run():
            with genai.Client() as client:
                found = client.models.embed_content(model="small", contents=["four", "three"])
            return [each.values for each in found.embeddings]
    """
    result = local.uses(model, "gemini").python(source).result()
    assert result["output"] == [[4, 1], [5, 1]]
    assert result["usage"]["turns"] == 0 < result["usage"]["input_tokens"]


def test_an_address_in_the_apps_code_leads_to_the_configured_server(repo, model):
    source = """
        import json, os, urllib.request
        SAID = {"model": "test", "messages": [{"role": "user", "content": "Hi"}]}
        BODIES = {
            "api.groq.com/openai/v1/chat/completions": SAID,
            "mine.openai.azure.com/openai/deployments/test/chat/completions?api-version=1": SAID,
            "generativelanguage.googleapis.com/v1beta/models/test:generateContent?key=own": {
                "contents": [{"role": "user", "parts": [{"text": "Hi"}]}]
            },
            "bedrock-runtime.eu-west-1.amazonaws.com/model/test/converse": {
                "messages": [{"role": "user", "content": [{"text": "Hi"}]}]
            },
        }
        def run():
            for url, body in BODIES.items():
                urllib.request.urlopen(f"https://{url}", json.dumps(body).encode())
            return [name for name in ("GROQ_API_KEY", "XAI_API_KEY") if name in os.environ]
    """
    app = App(repo, "docker").python(source)
    for provider in ("groq", "azure", "gemini", "bedrock"):
        app.uses(model, provider)
    result = app.result()
    assert (result["output"], result["usage"]["turns"]) == (["GROQ_API_KEY"], 4), result
    assert [request.query for request in model.requests] == ["", "api-version=1", "", ""]


def test_naming_another_provider_selects_the_app_which_then_finds_its_key(local):
    local.python("import os\ndef run(): return 'GROQ_API_KEY' in os.environ")
    local.write({"expect": [{"equals": False}]})
    local.repo.commit()
    local.settings["models"]["fast"] = "groq:m"
    ran = local.repo.write({"evalbot.yaml": local.settings}).check(env=local.env)
    assert ran.only["verdict"] == "regression"
