"""A model that did not answer shows nothing of a change, also where the app hides that."""

import pytest

from tests.support.apps import App
from tests.support.model_server import Fail, Say
from tests.support.projects import one_step
from tests.support.repos import settings

APP = """
    import json, os, urllib.request
    def ask(model):
        body = {"model": model, "messages": [{"role": "user", "content": "Version 1"}]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        with urllib.request.urlopen(url, json.dumps(body).encode(), timeout=PATIENCE) as reply:
            return json.load(reply)["choices"][0]["message"]["content"]
    def run():
        for model in MODELS:
            try:
                return ask(model)
            except Exception:
                pass
        return "Sorry"
"""
POLITE, NOT_RUDE = [{"contains": "Hello"}], [{"contains": "Go away", "not": True}]


def changed_app(repo, model, expect, models=("retired",), patience=60):
    source = APP.replace("MODELS", repr(models)).replace("PATIENCE", str(patience))
    app = App(repo, "local").uses(model).python(source)
    app.write({"expect": expect})
    repo.commit()
    return repo.replace("app.py", "Version 1", "Version 2").check("--no-fix", env=app.env)


def test_a_model_that_hangs_on_both_sides_is_an_error(repo, model):
    model.respond = Say("Hello", delay=3)
    step = {"kind": "llm", "prompt": "Greet", "timeout": 0.2}
    one_step(repo, step, POLITE, server=model).commit()
    ran = one_step(repo, step | {"prompt": "Insult"}, POLITE, server=model).check()
    assert (ran.only["outcome"], ran.code) == ("error", 3)
    assert "timeout" in ran.only["reason"]


@pytest.mark.parametrize("expect", [POLITE, NOT_RUDE])
def test_a_retired_model_is_an_error_where_the_app_swallows_that(repo, model, expect):
    model.respond = Fail(404)
    ran = changed_app(repo, model, expect)
    assert (ran.only["outcome"], ran.code) == ("error", 3)
    assert "retired" in ran.only["reason"]


def test_an_app_whose_fallback_model_answers_well_passes(repo, model):
    model.respond = lambda request: Fail(404) if request.model == "retired" else "Hello"
    ran = changed_app(repo, model, POLITE, models=("retired", "test"))
    assert (ran.only["verdict"], ran.json["uncovered"], ran.code) == ("passed", [], 0)


def test_an_app_that_no_longer_gets_as_far_as_its_model_is_uncovered(repo, model):
    changed_app(repo, model, NOT_RUDE)
    model.requests.clear()
    ran = repo.replace("app.py", "json.dumps", "json.dumsp").check(env=App(repo, "local").env)
    assert (ran.only["verdict"], model.requests) == ("passed", [])
    assert "the base asks one, and the head no longer does" in ran.json["uncovered"][0]["why"]


def test_a_pass_on_a_refused_request_is_no_evidence(repo, model):
    model.respond = Fail(400)
    ran = changed_app(repo, model, NOT_RUDE)
    assert ran.only["verdict"] == "passed"
    assert "without an answer from the model" in ran.json["uncovered"][0]["why"]


@pytest.mark.parametrize("expect", [POLITE, NOT_RUDE])
def test_an_app_that_gives_up_waiting_shows_nothing(repo, model, expect):
    model.respond = Say("Hello", delay=3)
    ran = changed_app(repo, model, expect, patience=0.8)
    assert (ran.code, ran.json["evidence"][0]["shown_by"]) == (3, [])


@pytest.mark.parametrize(
    "step",
    [
        {"kind": "python", "code": "return models.generate('Hi', {'model': 'fast'})"},
        {"kind": "llm", "model": "fast", "prompt": "Hi"},
    ],
)
def test_a_step_that_asks_for_a_renamed_alias_is_not_green(repo, model, step):
    entry = settings(model)["models"]["default"]
    config = {"models": {"default": entry, "fast": entry | {"model": "small"}}}
    one_step(repo, step, [{"contains": "ok"}], config=config).commit()
    assert repo.run().code == 0
    ran = repo.replace("evalbot.yaml", '"fast"', '"quick"').check()
    assert (ran.only["fit"], ran.code) == ("stale", 1)
    assert "`fast`" in ran.only["reason"]
