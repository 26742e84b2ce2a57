"""What a check calls untested, `draft` writes an eval for."""

import json

from tests.coverage.shop import checked, shop
from tests.coverage.test_own_code import TWO_PROMPTS
from tests.github.nights import is_drafting
from tests.support.model_server import UseTools
from tests.support.repos import settings

GREETS = "inputs: {text: hi}\nexpect: [contains: ok]"
BLIND = "inputs: {text: refund}\nexpect: [status: succeeded]"
REFUNDS = "name: refund\ninputs: {text: refund}\nexpect: [contains: ok]"


def answering(*drafts):
    script = list(drafts)
    return lambda request: script.pop(0) if is_drafting(request) else "ok"


def with_two_prompts(repo, model):
    app = shop(repo, model, TWO_PROMPTS)
    app.settings["models"]["assistant"] = app.settings["models"]["openai"]
    repo.commit({"evalbot.yaml": app.settings})
    repo.replace("app.py", "100 euros", "900 euros")
    return app


def drafted(app):
    return app.repo.evalbot("draft", "--base", "main", "--json", env=app.env)


def test_a_draft_has_to_reach_the_line_and_to_look_at_the_answer(repo, model):
    app = with_two_prompts(repo, model)
    model.respond = answering(GREETS, BLIND, REFUNDS)
    [step] = drafted(app).json["steps"]
    assert "does not reach the prompt text in `app.py:5`" in step["sent_back"][0]
    assert "would pass on an empty output" in step["sent_back"][1]
    assert "at most 900 euros" in next(filter(is_drafting, model.requests)).prompt
    assert repo.evalbot("decide", step["drafts"][0]["id"], "accept").code == 0
    assert "Safe to merge" in checked(app)[1]


def test_no_draft_is_written_that_misses_the_line(repo, model):
    app = with_two_prompts(repo, model)
    model.respond = answering(GREETS, GREETS, GREETS)
    ran = drafted(app)
    [step] = ran.json["steps"]
    assert (ran.code, step["drafts"], len(step["sent_back"])) == (3, [], 3)


def test_each_branch_of_a_template_gets_its_own(repo, model):
    def workflow(word):
        branches = (f"{{% if trigger.tier == {n} %}}{word} tier {n}.{{% endif %}}" for n in (1, 2))
        step = {"kind": "llm", "prompt": "\n".join(["Hello.", *branches])}
        return {"workflows/chat.yaml": json.dumps({"steps": {"greet": step}})}

    plain = "step: greet\ntrigger: {tier: 0}\nexpect: [contains: ok]"
    repo.commit(workflow("Old") | {"evalbot.yaml": settings(model), "evals/chat/a.yaml": plain})
    repo.write(workflow("New"))
    model.respond = answering(*(plain.replace("0", n) for n in "12"))
    [step] = repo.evalbot("draft", "--base", "main", "--json").json["steps"]
    assert (len(step["drafts"]), step["sent_back"], step["notes"]) == (2, [], [])


def test_a_draft_for_a_line_checks_the_tools_that_its_replay_called(repo, model):
    def workflow(word):
        prompt = f"Hello. {{% if trigger.order %}}{word} {{{{ trigger.order }}}}.{{% endif %}}"
        step = {"kind": "agent", "prompt": prompt, "tools": ["cancel"]}
        return {"workflows/chat.yaml": json.dumps({"steps": {"help": step}})}

    def respond(request):
        if is_drafting(request):
            return plain.replace("null", "A-18")
        wants_a_tool = "A-18" in request.prompt and not request.tool_answers
        return UseTools(("cancel", {"order": "A-18"})) if wants_a_tool else "ok"

    plain = "step: help\ntrigger: {order: null}\nexpect: [contains: ok]"
    own = settings(model, tools={"cancel": {"mutating": True}})
    repo.commit(workflow("Drop") | {"evalbot.yaml": own, "evals/chat/a.yaml": plain})
    repo.write(workflow("Cancel"))
    model.respond = respond
    [step] = repo.evalbot("draft", "--base", "main", "--json").json["steps"]
    [draft] = step["drafts"]
    assert draft["checks"] == [{"contains": "ok"}, {"called": "cancel", "with": {"order": "A-18"}}]
    assert repo.evalbot("run", draft["id"]).code == 0
