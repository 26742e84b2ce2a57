"""The assistant model's fixes, which are trusted no further than their replay."""

import pytest

from evalbot.cli.process import complete
from evalbot.commands.check import check
from evalbot.engine.options import Options
from evalbot.repo.repository import Repository
from tests.fixes.shop import (
    FREE_SHIPPING,
    GOOD,
    WORKFLOW,
    answer,
    doubt,
    fix,
    git_apply,
    shop,
    the_fix,
    wish,
)
from tests.support.projects import one_step
from tests.support.repos import settings


def test_the_assistants_edit_is_proven_and_paid_from_its_own_budget(repo, model):
    ran = wish(repo, model).check()
    found, totals = the_fix(ran), ran.json["totals"]
    assert (found["source"], found["fixes"]) == ("model", ["w/huge"])
    assert found["unharmed"] == ["w/large", "w/small"]
    assert totals["cost_usd"] == 0 < totals["assistant_cost_usd"]
    git_apply(repo, found)
    assert repo.run().code == 0
    asked = model.requests[0].output_format["schema"]["properties"]
    assert asked["edits"]["items"]["properties"]["path"]["enum"] == [WORKFLOW]
    assert asked["wrong_evals"]["items"]["enum"] == ["w/huge"]


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("Sure! Change the shipping.", "not the JSON asked for"),
        (answer("490", "495", "evals/w/huge.yaml"), "may not edit `evals/w/huge.yaml`"),
        (answer("", "x", "evals/decisions.yaml"), "may not edit `evals/decisions.yaml`"),
        (answer("local", "auto", "evalbot.yaml"), "may not edit `evalbot.yaml`"),
        (answer("", "x", ".github/workflows/ci.yml"), "may not edit `.github/workflows/ci.yml`"),
        (answer("", "x", "../outside"), "may not edit `../outside`"),
        (answer("len(name)", "0"), "may not edit the step `label`"),
        (answer("steps:", "inputs: {a: 1}\nsteps:"), "outside its steps"),
        (answer("  price:", "  price:\n    timeout: 99"), "a step's `timeout`"),
        (answer("  price:", "  price: ["), "would be invalid: workflows/w.yaml:"),
        (answer("postage = 5", "postage = 0"), "stands 0 times"),
        (answer("kind: python", "kind: llm"), "stands 2 times"),
        (answer("shipping = 5", "shipping = 0"), "it breaks `w/large` and 1 more"),
        (answer('"thanks"', '"ta"'), "it does not fix `w/huge`"),
        (doubt("w/small"), "`w/small` is not one of the failing evals"),
    ],
)
def test_a_bad_answer_is_sent_back_with_the_reason(repo, model, monkeypatch, reply, why):
    monkeypatch.setattr("evalbot.fixes.target.MOST_FREE", 0)
    wish(repo, model)
    model.respond = [reply, GOOD]
    found = the_fix(repo.check())
    assert why in model.requests[1].messages[-1]["content"]
    assert [edit["new"].strip() for edit in found["edits"]] == [FREE_SHIPPING]


def test_three_bad_answers_are_dropped_and_only_fix_asks_again(repo, model):
    wish(repo, model)
    model.respond = answer("490", "495", "evals/w/huge.yaml")
    ran = repo.check()
    assert (ran.code, ran.json["fixes"], len(model.requests)) == (1, [], 3)
    assert "may not edit `evals/w/huge.yaml`" in ran.json["fix_notes"][-1]
    model.respond = GOOD
    assert (repo.check().json["fixes"], len(model.requests)) == ([], 3)
    assert the_fix(fix(repo))["source"] == "model"


def test_a_suggestion_is_paid_for_once_and_replayed_when_the_step_changes(repo, model):
    first = the_fix(wish(repo, model).check())
    assert the_fix(repo.check()) == first
    git_apply(repo, the_fix(repo.replace(WORKFLOW, "thanks", "ta").check()))
    repo.replace(WORKFLOW, FREE_SHIPPING, "shipping = 5\n      shipping = 2 + 3")
    ran = repo.check()
    assert (ran.json["fixes"], len(model.requests)) == ([], 1)
    assert "earlier answer does not hold" in ran.json["fix_notes"][-1]


def test_an_eval_that_looks_wrong_is_reported_as_text(repo, model, tmp_path):
    wish(repo, model)
    model.respond = doubt("w/huge", "Ask @someone <img src=x>")
    ran = repo.check("--markdown", tmp_path / "comment.md")
    assert (ran.code, ran.json["fixes"]) == (1, [])
    assert [doubted["id"] for doubted in ran.json["doubted"]] == ["w/huge"]
    assert "`w/huge` looks wrong: Ask `@someone` `<img`" in (tmp_path / "comment.md").read_text()


@pytest.mark.parametrize(("automatic", "asked"), [(False, 0), (["other"], 0), (["w"], 1)])
def test_check_asks_only_where_automatic_says_so_and_fix_always(repo, model, automatic, asked):
    wish(repo, model, automatic=automatic).check()
    assert len(model.requests) == asked
    assert the_fix(fix(repo))["source"] == "model"


def test_a_fork_never_gets_the_assistant(repo, model):
    step = {"kind": "llm", "prompt": "Hello"}
    repo.commit({"evalbot.yaml": settings(model), WORKFLOW: {"steps": {"s": step}}})
    repo.write({"evals/w/e.yaml": {"step": "s", "expect": [{"contains": "never"}]}})
    with Repository(repo.root) as repository:
        sides = repository.commit("HEAD"), repository.working_tree()
        assert complete(check(repository, *sides, Options(trusted=False))).gate == "failed"
    assert {request.prompt for request in model.requests} == {"Hello"}


def test_a_spent_assistant_budget_is_a_note_that_names_it(repo, model):
    ran = wish(repo, model, budget={"assistant_usd": 0}).check()
    assert (ran.code, model.requests) == (1, [])
    assert "`budget.assistant_usd`" in ran.json["fix_notes"][-1]


def test_the_check_does_not_wait_for_the_assistants_key(repo, model):
    config = settings()
    config["models"] = {"assistant": {"model": "a", "base_url": model.url, "api_key_env": "A_KEY"}}
    ran = wish(repo, model).write({"evalbot.yaml": config}).check()
    assert (ran.code, ran.json["missing_secrets"]) == (1, [])
    assert "A_KEY is not set" in ran.json["fix_notes"][-1]


def meant(repo, model):
    """A change of one line that breaks `w/small`, and that no single repair mends."""
    shop(repo, model).replace(WORKFLOW, "shipping = 5", "shipping = len(str(total)) + 2")
    return repo


def test_no_revert_asks_for_a_fix_that_keeps_the_change(repo, model):
    keeping = answer("len(str(total)) + 2", "max(5, len(str(total)) + 2)")
    model.respond = [answer("len(str(total)) + 2", "5"), keeping]
    shown = meant(repo, model).evalbot("check", "--base", "HEAD").out
    assert ("Proven revert" in shown, model.requests) == (True, [])

    offered = shown.partition("to keep the change: evalbot ")[2].splitlines()[0]
    shown = repo.evalbot(*offered.split()).out
    assert "it only reverts the change" in model.requests[1].messages[-1]["content"]
    assert repo.evalbot(*shown.partition("apply: evalbot ")[2].splitlines()[0].split()).code == 0
    assert "shipping = max(5, " in repo.read(WORKFLOW)
    assert len(model.requests) == 2


def test_no_revert_never_saves_a_revert_and_may_doubt_the_eval(repo, model):
    model.respond = doubt("w/small")
    before = meant(repo, model).read(WORKFLOW)
    ran = fix(repo, "--no-revert", "--apply")
    assert (ran.code, ran.json["fixes"], repo.read(WORKFLOW)) == (1, [], before)
    assert [doubted["id"] for doubted in ran.json["doubted"]] == ["w/small"]
    assert ran.json["fix_notes"] == ["Reverting the change to `w:price` would fix its evals."]


def test_a_fix_may_edit_messages_and_attach_no_file(repo, model):
    ask = {"kind": "llm", "messages": [{"role": "user", "content": "Say hello"}]}
    one_step(repo, ask, [{"equals": "hello"}], server=model).commit()
    repo.write({"private.png": b"\x89PNG"}).replace(WORKFLOW, "Say hello", "Be brief")
    answers = iter(
        [answer('"Be brief"', '{"file": "private.png"}'), answer("Be brief", "Be brief. Say hello")]
    )
    model.respond = lambda r: (
        next(answers)
        if "You mend" in (r.system or "")
        else "hello"
        if "hello" in r.prompt
        else "no"
    )
    found = the_fix(fix(repo, "--no-revert"))
    assert "Be brief. Say hello" in found["edits"][0]["new"]
    assert any("may not attach" in str(request.messages) for request in model.requests)
