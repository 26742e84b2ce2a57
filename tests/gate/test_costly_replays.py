"""The budget runs out while a failure is sampled again."""

import pytest

from tests.support.model_server import Say
from tests.support.projects import is_judge, one_step


def check_a_broken_prompt(repo, model, cents, expect):
    """The base always passes and the head never. Each call costs `cents`."""

    def respond(request):
        text = "yes" if request.prompt == "old" else "no"
        if is_judge(request):
            text = '{"pass": true}' if "\nyes\n" in request.prompt else '{"pass": false}'
        return Say(text, usage=(0, int(cents * 100)))

    entry = {"model": "test", "base_url": model.url, "price": {"input": 0, "output": 100}}
    config, model.respond = {"models": {"default": entry}}, respond
    one_step(repo, {"kind": "llm", "prompt": "old"}, expect, config=config).commit()
    one_step(repo, {"kind": "llm", "prompt": "new"}, expect, config=config)
    return repo.check("--no-fix", "--markdown", "comment.md")


@pytest.mark.parametrize(
    ("cents", "check"),
    [(5, {"contains": "yes"}), (6, {"contains": "yes"}), (2.5, {"judge": "Agrees"})],
)
def test_a_clear_drop_is_a_regression_within_the_budget(repo, model, cents, check):
    ran = check_a_broken_prompt(repo, model, cents, [check | {"name": "agrees"}])
    assert (ran.code, ran.only["verdict"]) == (1, "regression")
    assert ran.json["totals"]["cost_usd"] <= 0.5
    assert "Check `agrees` failed" in repo.read("comment.md")


def test_too_few_samples_are_an_error_that_shows_the_failing_check(repo, model):
    ran = check_a_broken_prompt(repo, model, 12, [{"contains": "yes", "name": "agrees"}])
    assert (ran.code, ran.only["outcome"]) == (3, "error")
    comment = repo.read("comment.md")
    assert "Check `agrees` failed" in comment
    assert "0 of 2 samples passed, 2 of 2 on the base" in comment
    assert "budget.per_eval_usd" in comment.replace("\\", "")
