"""Fixes to steps that ask a model, where one pass proves nothing."""

import itertools

from tests.fixes.shop import CHANGED, PROMPT, changed_lines, fix, the_fix, triage
from tests.support.model_server import Fail, ModelServer
from tests.support.repos import settings


def test_a_prompts_bad_line_is_found_with_few_calls_that_show_in_the_cost(repo, model):
    without = triage(repo, model).check("--no-fix", "--no-cache")
    for_the_check = len(model.requests)
    ran = repo.check("--no-cache")
    assert changed_lines(the_fix(ran)) == ["-Answer in French.", "+Answer in English."]
    # Three samples turn down each of two candidates, and seven prove the third, with one of
    # the head, which failed only six times in the check.
    assert len(model.requests) - 2 * for_the_check == 14
    assert ran.json["totals"]["cost_usd"] > without.json["totals"]["cost_usd"]


def test_a_rerun_does_not_pay_for_the_proof_again(repo, model):
    first = the_fix(triage(repo, model).check())
    model.requests.clear()
    assert the_fix(repo.check()) == first
    assert {request.prompt.strip() for request in model.requests} == {
        PROMPT.strip(),
        CHANGED.strip(),
    }


def test_a_lucky_or_cached_pass_is_no_fix(repo, model):
    triage(repo, model)
    lucky = CHANGED.replace("very ", "")
    luck = itertools.chain(["high"] * 3, itertools.repeat("haut"))
    usual = model.respond
    model.respond = lambda r: next(luck) if r.prompt.strip() == lucky.strip() else usual(r)
    assert repo.write({"prompt.md": lucky}).run().code == 0
    found = the_fix(repo.write({"prompt.md": CHANGED}).check())
    assert changed_lines(found) == ["-Answer in French.", "+Answer in English."]


def test_a_changed_model_is_changed_back(repo, model):
    triage(repo, model).write({"prompt.md": PROMPT.replace("brief", "short")})
    model.respond = lambda request: "high" if request.model == "test" else "low"
    repo.replace("evalbot.yaml", '"test"', '"tiny"')
    found = the_fix(repo.check())
    assert changed_lines(found) == ['-"model": "tiny",', '+"model": "test",']


def test_half_an_undone_change_never_sends_a_key_to_another_server(repo, model):
    def config(server, key):
        entry = {"base_url": server.url, "model": "test", "api_key_env": key}
        return settings(automatic=False) | {"models": {"default": entry}}

    triage(repo, model).commit({"prompt.md": PROMPT, "evalbot.yaml": config(model, "OLD_KEY")})
    with ModelServer("low") as other:
        repo.write({"evalbot.yaml": config(other, "NEW_KEY")})
        ran = repo.check(env={"OLD_KEY": "old-secret-key", "NEW_KEY": "new-secret-key"})
    assert the_fix(ran)["revert"]
    assert {r.headers["authorization"] for r in model.requests} == {"Bearer old-secret-key"}
    assert {r.headers["authorization"] for r in other.requests} == {"Bearer new-secret-key"}


def test_an_outage_in_the_search_is_only_a_note(repo, model):
    triage(repo, model)
    usual, sides = model.respond, (PROMPT.strip(), CHANGED.strip())
    model.respond = lambda r: usual(r) if r.prompt.strip() in sides else Fail(401)
    ran = repo.check()
    assert (ran.code, ran.only["verdict"], ran.json["fixes"]) == (1, "regression", [])
    assert "cut short" in ran.json["fix_notes"][0]
    assert fix(repo).code == 3


def test_the_search_stops_at_the_runs_budget(repo, model):
    needed = triage(repo, model).check("--no-fix", "--no-cache").json["totals"]["tokens"]
    most = needed * 3 // 2
    repo.write({"evalbot.yaml": settings(model, automatic=False, budget={"per_run_tokens": most})})
    ran = repo.check("--no-cache")
    assert (ran.code, ran.only["verdict"], ran.json["fixes"]) == (1, "regression", [])
    assert "budget.per_run_tokens" in ran.json["fix_notes"][0]
    assert ran.json["totals"]["tokens"] <= most
