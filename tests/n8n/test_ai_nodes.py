"""What the AI nodes send, to which endpoint, and what they make of the reply."""

import json

from tests.n8n.building import FILE, an_eval, chat_model, node, outputs, replayed, start, workflow
from tests.support.model_server import UseTools
from tests.support.repos import settings

ASK = {"promptType": "define", "text": "=Rate: {{ $json.text }}"}
PARSER = node("Parser", "ai.outputParserStructured", 1.3, {"jsonSchemaExample": '{"stars": 1}'})
FIXTURES = {"Start": [{"text": "good"}]}
KINDS = {"lm": "ai_languageModel", "ou": "ai_outputParser"}


def served(main, *sub_nodes):
    wires = [
        (sub["name"], main["name"], KINDS.get(sub["type"].rpartition(".")[2][:2], "ai_tool"))
        for sub in sub_nodes
    ]
    return workflow([start(), main, *sub_nodes], [("Start", main["name"]), *wires])


def result_of(repo, model, flow, expect=None, **keys):
    return replayed(repo, flow, {"e": an_eval("AI", FIXTURES, expect, **keys)}, model)["e"]


def test_a_chain_uses_its_own_model_and_holds_the_reply_to_its_parser(repo, model):
    model.respond = lambda r: json.dumps({"output": {"stars": 5 if "good" in r.prompt else "?"}})
    chain = node("AI", "ai.chainLlm", 1.7, ASK | {"hasOutputParser": True})
    flow = served(chain, chat_model(model="own", temperature=0.2), PARSER)
    evals = {text: an_eval("AI", {"Start": [{"text": text}]}) for text in ("good", "odd")}
    found = outputs(replayed(repo, flow, evals, model))
    assert found["good"] == [{"output": {"stars": 5}}]
    assert "does not fit the output parser's schema at $.output.stars" in found["odd"]
    assert {(r.model, r.body["temperature"]) for r in model.requests} == {("own", 0.2)}


def test_an_agents_tools_are_offered_and_held_back(repo, model):
    sends = {"text": "={{ $fromAI('text', 'What to say', 'string') }}"}
    agent = node("AI", "ai.agent", 2, ASK | {"hasOutputParser": True})
    flow = served(agent, chat_model(), PARSER, node("Tell Slack", "slackTool", 2, sends))
    model.respond = [
        UseTools(("Tell_Slack", {"text": "hi"})),
        UseTools(("format_final_json_response", {"output": {"stars": 4}})),
    ]
    result = result_of(repo, model, flow, [{"called": "Tell_Slack", "with": {"text": "hi"}}])
    assert (result["outcome"], result["output"]) == ("passed", [{"output": {"stars": 4}}])
    assert result["calls"][0]["source"] == "default"
    offered = model.requests[0].body["tools"][0]["function"]["parameters"]
    assert offered["properties"] == {"text": {"type": "string", "description": "What to say"}}


def test_a_tool_that_only_looks_up_needs_a_stub(repo, model):
    flow = served(node("AI", "ai.agent", 2, ASK), chat_model(), node("Wiki", "ai.toolWikipedia"))
    model.respond = lambda r: (
        r.tool_answers[0] if r.tool_answers else UseTools(("Wiki", {"input": "x"}))
    )
    result = result_of(repo, model, flow)
    assert (result["outcome"], "add a stub" in result["reason"]) == ("error", True)
    stubs = {"Wiki": {"returns": "An article"}}
    assert result_of(repo, model, flow, stubs=stubs)["output"] == [{"output": "An article"}]


def test_the_openai_node_parses_json_on_request(repo, model):
    model.respond = '{"stars": 3}'
    messages = {"values": [{"content": "={{ $json.text }}"}]}
    parameters = {
        "modelId": {"__rl": True, "value": "own"},
        "messages": messages,
        "jsonOutput": True,
    }
    [item] = result_of(repo, model, served(node("AI", "ai.openAi", 1.8, parameters)))["output"]
    assert item["message"]["content"] == {"stars": 3}
    assert (model.requests[0].model, model.requests[0].prompt) == ("own", "good")


def test_each_provider_has_the_endpoint_that_the_settings_give_it(repo, model):
    chain, server = node("AI", "ai.chainLlm", 1.7, ASK), {"model": "x", "base_url": model.url}
    claude = node("M", "ai.lmChatAnthropic", 1.3, {"model": "claude-own"})
    groq = node("M", "ai.lmChatGroq", 1, {"model": "llama-own", "options": {"baseURL": "/v9"}})
    assert "GROQ_API_KEY is not set" in result_of(repo, model, served(chain, groq))["reason"]
    assert model.requests == []
    models = {"claude": server | {"provider": "anthropic"}, "groq": server}
    for sub_node in (claude, groq):
        repo.write({FILE: served(chain, sub_node), "evalbot.yaml": settings(models=models)})
        assert repo.run().only["output"] == [{"text": "ok"}]
    sent = [(request.format, request.model) for request in model.requests]
    assert sent == [("anthropic", "claude-own"), ("openai", "llama-own")]


def test_another_kind_of_agent_is_an_error_that_names_it(repo, model):
    result = result_of(repo, model, served(node("AI", "ai.agent", 1.3, ASK), chat_model()))
    assert (result["outcome"], "`conversationalAgent`" in result["reason"]) == ("error", True)


def test_a_sub_node_sees_the_first_item(repo, model):
    flow = served(node("AI", "ai.chainLlm", 1.7, ASK), chat_model(model="={{ $json.text }}"))
    replayed(repo, flow, {"e": an_eval("AI", {"Start": [{"text": "a"}, {"text": "b"}]})}, model)
    assert [(r.model, r.prompt) for r in model.requests] == [("a", "Rate: a"), ("a", "Rate: b")]


def test_an_option_that_is_not_sent_is_an_error(repo, model):
    chain = node("AI", "ai.chainLlm", 1.7, ASK)
    result = result_of(repo, model, served(chain, chat_model(timeout=9, topK=3)))
    assert (result["outcome"], model.requests) == ("error", [])
    assert "the option `topK` of `Model`" in result["reason"]
    searching = chat_model()
    searching["parameters"]["builtInTools"] = {"webSearch": {}}
    assert "`webSearch`" in result_of(repo, model, served(chain, searching))["reason"]


def test_a_guardrails_prompt_and_ollamas_format_are_honoured(repo, model):
    ollama = node("Model", "ai.lmChatOllama", 1, {"model": "m", "options": {"format": "json"}})
    flow = served(node("AI", "ai.chainLlm", 1.7, {"promptType": "guardrails"}), ollama)
    evals = {"e": an_eval("AI", {"Start": [{"guardrailsInput": "checked", "chatInput": "raw"}]})}
    model.respond = "{}"
    replayed(repo, flow, evals, models={"ollama": {"model": "m", "base_url": model.url}})
    [request] = model.requests
    assert (request.prompt, request.body["response_format"]) == ("checked", {"type": "json_object"})
