"""The nodes that read a text, the vendors' own nodes, memory, and a chat with a workflow."""

import itertools
import json

from tests.n8n.building import an_eval, chat_model, code, node, outputs, replayed, start, workflow
from tests.n8n.test_ai_nodes import result_of, served

TEXT = "={{ $json.text }}"


def test_the_extractor_asks_once_more_for_a_reply_that_does_not_fit(repo, model):
    rows = [{"name": "due", "type": "date", "description": "When to pay", "required": True}]
    parameters = {"text": TEXT, "attributes": {"attributes": rows}}
    model.respond = ['{"due": "soon"}', '```json\n{"due": "2025-03-01", "more": 1}\n```']
    flow = served(node("AI", "ai.informationExtractor", 1.2, parameters), chat_model())
    assert result_of(repo, model, flow)["output"] == [{"output": {"due": "2025-03-01"}}]
    assert (model.requests[0].prompt, "When to pay" in model.requests[0].system) == ("good", True)


def classifier(**options):
    rows = [{"category": "Bill", "description": "About money"}, {"category": "Bug"}]
    parameters = {"inputText": TEXT, "categories": {"categories": rows}, "options": options}
    return served(node("AI", "ai.textClassifier", 1.1, parameters), chat_model())


def test_the_classifier_sends_each_item_to_its_categories(repo, model):
    model.respond = lambda r: json.dumps({k: k in r.prompt for k in ("Bill", "Bug", "fallback")})
    items = [{"text": text} for text in ("Bill Bug", "Bug", "fallback", "none")]
    flow = classifier(fallback="other", systemPromptTemplate="Pick {{one}} of {categories}.")
    found = outputs(replayed(repo, flow, {"e": an_eval("AI", {"Start": items})}, model))
    assert found["e"] == {"Bill": items[:1], "Bug": items[:2], "Other": items[2:3]}
    assert model.requests[0].system.startswith("Pick {one} of Bill, Bug.\n")
    assert "About money" in model.requests[0].system


def test_a_single_brace_in_a_system_prompt_fails_as_in_n8n(repo, model):
    result = result_of(repo, model, classifier(systemPromptTemplate='Say {"a": 1}'))
    assert (result["outcome"], "double a brace" in result["reason"]) == ("failed", True)


def test_the_sentiment_is_added_to_the_item(repo, model):
    model.respond = '{"sentiment": "Neutral", "strength": 0.5, "confidence": 1}'
    parameters = {"inputText": TEXT, "options": {"includeDetailedResults": True}}
    flow = served(node("AI", "ai.sentimentAnalysis", 1.1, parameters), chat_model())
    analysis = {"category": "Neutral", "strength": 0.5, "confidence": 1}
    neutral = [{"text": "good", "sentimentAnalysis": analysis}]
    expected = {"Positive": [], "Neutral": neutral, "Negative": []}
    assert result_of(repo, model, flow)["output"] == expected


def vendor(repo, model, kind, provider, **parameters):
    parameters |= {"modelId": {"__rl": True, "value": "own"}}
    parameters |= {"messages": {"values": [{"content": TEXT}]}}
    models = {provider: {"model": f"{provider}:own", "base_url": model.url}}
    flow, evals = served(node("AI", kind, 1, parameters)), {"Start": [{"text": "good"}]}
    return outputs(replayed(repo, flow, {"e": an_eval("AI", evals)}, models=models))["e"]


def test_the_anthropic_node(repo, model):
    model.respond = "Fine"
    found = vendor(repo, model, "ai.anthropic", "anthropic", options={"system": "Be brief"})
    assert found == [{"content": [{"type": "text", "text": "Fine"}]}]
    [request] = model.requests
    assert (request.system, request.prompt, request.body["max_tokens"]) == (
        "Be brief",
        "good",
        1024,
    )
    found = vendor(repo, model, "ai.anthropic", "anthropic", options={"webSearch": True})
    assert "evalbot lacks the option `webSearch`" in found


def test_the_gemini_node(repo, model):
    model.respond = "{}"
    options = {"topK": 3, "thinkingBudget": 0}
    [item] = vendor(repo, model, "ai.googleGemini", "gemini", jsonOutput=True, options=options)
    assert item["content"] == {"parts": [{"text": "{}"}], "role": "model"}
    sent = {"topK": 3, "thinkingConfig": {"thinkingBudget": 0}}
    sent["responseMimeType"] = "application/json"
    assert sent.items() <= model.requests[0].body["generationConfig"].items()


def chat(*later, trigger=None, memory=True, **settings):
    nodes = [trigger or node("Chat", "ai.chatTrigger", 1.1), node("AI", "ai.agent", 2), *later]
    wires = [(a["name"], b["name"]) for a, b in itertools.pairwise(nodes)]
    wires += [("Model", "AI", "ai_languageModel")]
    wires += [("Memory", "AI", "ai_memory")] if memory else []
    kept = node("Memory", "ai.memoryBufferWindow", 1.3, settings)
    return workflow([*nodes, chat_model(), kept], wires)


def all_it_was_sent(request):
    return "|".join(message["content"] for message in request.body["messages"])


def test_memory_starts_with_the_evals_messages_and_has_a_window(repo, model):
    model.respond = all_it_was_sent
    said = [{"role": role, "content": f"{role}{n}"} for n in "12" for role in ("user", "assistant")]
    fixtures = {"Chat": [{"chatInput": "now"}]}
    evals = {"e": an_eval("AI", fixtures, inputs={"memory": said})}
    evals["odd"] = an_eval("AI", fixtures, inputs={"memory": ["hello"]})
    found = outputs(replayed(repo, chat(contextWindowLength=1), evals, model))
    assert found["e"] == [{"output": "user2|assistant2|now"}]
    assert found["odd"].startswith("error: `inputs.memory` has to be a list of messages")


def test_memory_without_a_session_fails(repo, model):
    evals = {"e": an_eval("AI", {"Start": [{"chatInput": "now"}]})}
    found = outputs(replayed(repo, chat(trigger=start()), evals, model))
    assert "`Memory` has no session: the item has no `sessionId`" in found["e"]


def answers(result):
    return [m["content"] for m in result["output"]["transcript"] if m["role"] == "assistant"]


def test_each_message_of_a_scenario_runs_the_workflow(repo, model):
    model.respond = all_it_was_sent
    shout = code("Shout", "return {text: $json.output.toUpperCase() + $runIndex};")
    turns = {"turns": [{"say": "a", "expect": [{"contains": "a"}]}, "b"]}
    evals = {
        "whole": an_eval(None, {"Chat": [{}]}, scenario={"turns": ["a", "b"]}),
        "node": an_eval("AI", {"Chat": [{}]}, scenario=turns),
        "deaf": an_eval("Shout", {"AI": [{"output": "x"}]}, scenario=turns),
    }
    found = replayed(repo, chat(shout), evals, model)
    assert answers(found["whole"]) == ["A0", "A|A|B0"]
    assert (found["node"]["outcome"], answers(found["node"])) == ("passed", ["a", "a|a|b"])
    assert found["deaf"]["reason"].endswith("through a chat trigger, and the step reads none")
    forgetful = replayed(repo, chat(shout, memory=False), evals, model)
    assert answers(forgetful["whole"]) == ["A0", "B0"]


def test_a_node_that_fails_ends_the_chat(repo, model):
    model.respond = all_it_was_sent
    picky = code("Picky", "if ($json.output.endsWith('b')) throw new Error('no b'); return items;")
    evals = {"e": an_eval(None, {"Chat": [{}]}, scenario={"turns": ["a", "b", "c"]})}
    result = replayed(repo, chat(picky), evals, model)["e"]
    assert (result["outcome"], "`Picky`: Error: no b" in result["reason"]) == ("failed", True)
    assert (answers(result), result["output"]["ended_by"]) == (["a"], "failure")


def test_a_scenario_needs_a_step_of_a_yaml_workflow(repo):
    whole = {"scope": "workflow", "scenario": {"turns": ["a"]}, "expect": [{"contains": "a"}]}
    steps = {"steps": {"say": {"kind": "python", "code": "return 'a'"}}}
    repo.write({"workflows/w.yaml": steps, "evals/w/e.yaml": whole})
    ran = repo.run()
    assert (ran.only["outcome"], "talks to one `step`" in ran.only["reason"]) == ("error", True)
