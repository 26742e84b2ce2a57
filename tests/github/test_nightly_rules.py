"""The night drafts evals for the rules of a prompt that no eval would miss."""

import json

from tests.github.nights import DRAFTS, Nights, is_drafting
from tests.support.repos import settings

RULE = "Call a doctor by their title."
STEP = {"kind": "llm", "system": RULE, "prompt": "{{ trigger.name }}"}
FILES = {
    "workflows/chat.yaml": {"steps": {"greet": STEP}},
    "evals/chat/al.yaml": "step: greet\ntrigger: {name: Al}\nexpect: [contains: hello]\n",
}
IDLE = "trigger: {name: Bo}\nexpect: [contains: hello]"
TELLING = "name: doctor\ntrigger: {name: 'Bo, MD'}\nexpect: [contains: Dr]"


def answering(*drafts):
    script = list(drafts)

    def respond(request):
        if is_drafting(request):
            return script.pop(0)
        return (
            "hello Dr" if RULE in json.dumps(request.body) and "MD" in request.prompt else "hello"
        )

    return respond


def test_a_survivor_gets_a_draft_that_kills_it_and_is_paid_for_once(github, origin, job, model):
    origin.commit(FILES | {"evalbot.yaml": settings(model)})
    model.respond, night = answering(IDLE, TELLING), Nights(github, job)
    assert night().code == 0
    draft = origin.git("show", f"{DRAFTS}:evals/chat/doctor.yaml")
    assert f'the prompt without "{RULE}"' in draft
    assert "Bo, MD" in draft
    assert "passes without the rule too" in json.dumps([r.body for r in model.requests])
    model.requests.clear()
    assert (night().code, len(model.requests)) == (0, 1)


def test_without_a_budget_for_it_the_night_stays_green(github, origin, job, model):
    origin.commit(FILES | {"evalbot.yaml": settings(model, budget={"assistant_usd": 0})})
    model.respond = answering()
    assert (Nights(github, job)().code, len(model.requests)) == (0, 1)
