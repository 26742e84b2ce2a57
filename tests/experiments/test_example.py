"""The example of docs/comparing.md, with a model that follows a prompt's rules."""

import json
import shlex
import shutil

from tests.support.needs import PROJECT


def triage(request):
    ticket = request.prompt.partition("Ticket:")[2]
    words = {"billing": ["charged", "pay"], "shipping": ["parcel", "arrived"], "technical": ["app"]}
    if "Every request for a refund" in request.prompt:
        words = {"billing": ["charged", "refund"], "shipping": ["parcel"], "technical": [""]}
    team = next(team for team in words if any(word in ticket for word in words[team]))
    return json.dumps({"team": team})


def test_the_prompt_with_rules_is_shown_to_be_better(repo, model):
    shutil.copytree(PROJECT / "examples/prompts", repo.root, dirs_exist_ok=True)
    served = {"model": "test", "base_url": model.url, "price": {"input": 0.25, "output": 2}}
    repo.replace("evalbot.yaml", "openai:gpt-6-luna", json.dumps(served))
    model.respond = triage

    ran = repo.evalbot("run", "--variant", "variants/rules", "--repeat", 3)
    assert ran.code == 1
    assert "50.0%" in ran.out
    assert "More cases pass with `variants/rules` than with `as written`." in ran.out

    ran = repo.evalbot("diff")
    assert "9/18 (50%)" in ran.out
    assert "18/18 (100%)" in ran.out
    assert "After is better than before, by more than noise (p < 0.001)." in ran.out

    parted = repo.evalbot(*shlex.split(ran.out.splitlines()[-1])[1:])
    assert "+ Every request for a refund goes to billing" in parted.out
    assert "they first act differently here" in parted.out
