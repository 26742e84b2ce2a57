"""Drafts for an app that asks a model, from runs that really took place."""

import json

import pytest

from tests.drafts.test_model_drafts import drafted, is_drafting
from tests.support.model_server import UseTools
from tests.support.projects import is_judge
from tests.support.repos import settings

APP = """
    import json, os, urllib.request

    def find(order, query):
        %s

    def ask(messages):
        tool = {"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}
        body = json.dumps({"model": "test", "messages": messages, "tools": [tool]}).encode()
        headers = {"Content-Type": "application/json"}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as reply:
            said = json.load(reply)["choices"][0]["message"]
        return {key: said[key] for key in ("role", "content", "tool_calls") if key in said}

    def answer(text):
        messages = [{"role": "user", "content": text}]
        messages.append(ask(messages))
        [call] = messages[-1]["tool_calls"]
        try:
            found = find(**json.loads(call["function"]["arguments"]))
        except OSError:
            found = "no result"
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": found})
        return {"agent": "shop", "messages": [*messages, ask(messages)]}
"""
RUBRIC = "expect: [{path: 'messages[-1].content', judge: Says where the parcel is}]"


def recorded(repo, model, *answers, tool="return 'it is in the Bonn depot'"):
    script = list(answers)

    def respond(request):
        if is_drafting(request):
            return script.pop(0)
        if is_judge(request):
            return json.dumps({"pass": "waits in Bonn" in request.prompt})
        if request.tool_answers:
            return "Your parcel waits in Bonn."
        return UseTools(("find", {"order": "A-18", "query": "my parcel"}))

    model.respond = respond
    step = {"kind": "python", "call": "app:answer", "with": {"text": "{{ trigger.text }}"}}
    example = {"trigger": {"text": "Where is my parcel A-18?"}}
    repo.write(
        {
            "app.py": APP % tool,
            "evalbot.yaml": settings(
                model, tools={"find": {"patch": "app:find", "mutating": False}}
            ),
            "workflows/w.yaml": {"examples": [example], "steps": {"s": step}},
        }
    )
    assert repo.evalbot("exec", "w").code == 0
    return repo


@pytest.mark.parametrize(
    "weak",
    [
        "{path: length(messages), min: 1}, {path: agent, equals: shop}",
        "{path: 'messages[2].content', contains: Bonn}",
    ],
)
def test_an_apps_draft_checks_its_calls_and_the_meaning_of_its_answer(repo, model, weak):
    _, step = drafted(recorded(repo, model, f"expect: [{weak}]", RUBRIC), "w:s")
    [draft], [sent_back] = step["drafts"], step["sent_back"]
    assert "would pass on an unrelated answer" in sent_back
    assert "Tulips" in sent_back
    assert draft["checks"][1:] == [{"called": "find", "with": {"order": "A-18"}}]
    assert (draft["passes"], "an unrelated answer" in draft["catches"]) == (True, True)
    assert "stubs" not in repo.read(draft["file"])


def test_a_tool_that_fails_in_the_sandbox_is_never_pinned(repo, model):
    recorded(repo, model, RUBRIC, tool="raise OSError('Network is unreachable')")
    code, step = drafted(repo, "w:s")
    assert (code, step["drafts"], "give the tool a stub" in step["error"]) == (3, [], True)
    repo.evalbot("make", "@1", "s", "--name", "made")
    assert "unreachable" not in repo.read("evals/w/made.yaml")
