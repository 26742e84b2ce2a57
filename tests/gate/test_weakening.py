"""A change cannot make its own test easier unnoticed, and may make it harder."""

import json

import pytest

from tests.support.model_server import Fail
from tests.support.projects import is_judge, one_step, returning
from tests.support.repos import settings


def weakened(ran):
    return [item["how"] for item in ran.json["weakened"]]


def test_a_fixture_that_moves_with_the_limit_is_weakened(repo):
    def write(limit, amount):
        step = {"kind": "python", "code": f"return trigger['amount'] > {limit}"}
        return one_step(repo, step, [{"equals": True}], trigger={"amount": amount})

    write(100, 900).commit()
    assert weakened(write(10_000, 90_000).check()) == ["fixture altered"]


def test_an_edited_stub_is_weakened(repo):
    one_step(repo, returning(1), [{"equals": 1}], stubs={"crm.find": {"returns": 1}}).commit()
    ran = one_step(repo, returning(1), [{"equals": 1}], stubs={"crm.find": {"returns": 2}}).check()
    assert weakened(ran) == ["stub altered"]


@pytest.mark.parametrize(
    ("loose", "strict"),
    [
        ({"max": 100}, {"max": 10}),
        ({"min": 1}, {"min": 2}),
        ({"min": 1}, {"min": 1, "max": 9}),
        ({"max": 1, "not": True}, {"max": 2, "not": True}),
        ({"max_seconds": 60}, {"max_seconds": 30}),
        ({"one_of": [5, 6]}, {"one_of": [5]}),
        ({"contains_all": ["a"]}, {"contains_all": ["a", "b"]}),
        ({"contains": "refund"}, {"contains": "no refund"}),
        ({"called": "a.b"}, {"called": "a.b", "with": {"id": 1}}),
        ({"not_called": "a.b", "with": {"id": 1}}, {"not_called": "a.b"}),
    ],
)
def test_only_the_looser_of_two_checks_is_weakened(repo, loose, strict):
    for old, new, wanted in ((loose, strict, []), (strict, loose, ["check altered"])):
        one_step(repo, returning(5), [old]).commit()
        assert weakened(one_step(repo, returning(5), [new]).check("--dry-run")) == wanted


def swap_the_judge(repo, model, prompt, old_judge=None):
    def respond(request):
        if not is_judge(request):
            return "Go away" if request.prompt == "Insult" else "Hello"
        if request.model == "strict" and old_judge:
            return old_judge
        return json.dumps({"pass": request.model == "lenient" or "Hello" in request.prompt})

    def write(prompt, judge):
        entry = settings(model)["models"]["default"]
        config = {"models": {"default": entry, "judge": entry | {"model": judge}}}
        return one_step(
            repo, {"kind": "llm", "prompt": prompt}, [{"judge": "Polite"}], config=config
        )

    model.respond = respond
    write("Greet", "strict").commit()
    return write(prompt, "lenient").check()


def test_the_bases_judge_grades_too(repo, model):
    ran = swap_the_judge(repo, model, "Insult")
    assert (ran.only["verdict"], ran.code) == ("regression", 1)
    assert "the base's judge, `strict`" in ran.only["reason"]
    assert "+" in (patch := ran.json["fixes"][0]["patch"])
    assert '+   "prompt": "Greet"' in patch


def test_a_good_change_passes_both_judges(repo, model):
    ran = swap_the_judge(repo, model, "Greet warmly")
    assert (ran.only["verdict"], weakened(ran), ran.code) == ("passed", [], 0)


def test_a_judge_that_fails_both_sides_may_be_replaced(repo, model):
    ran = swap_the_judge(repo, model, "Greet warmly", old_judge='{"pass": false}')
    assert (ran.only["verdict"], ran.code) == ("already_failing", 0)


def test_an_eval_whose_old_judge_is_gone_is_weakened(repo, model):
    ran = swap_the_judge(repo, model, "Insult", old_judge=Fail(404))
    assert (ran.only["verdict"], ran.code) == ("passed", 0)
    assert weakened(ran)[0].startswith("judge replaced, and the base's could not be asked")
