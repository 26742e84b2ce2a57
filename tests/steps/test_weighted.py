"""`weighted`, and the options that change what a check means."""

import pytest
from pydantic import ValidationError

from evalbot.spec.checks import Check
from tests.support.projects import one_step

A, B = {"contains": "a"}, {"contains": "b"}


def test_it_scores_the_whole_and_each_named_part(repo, model):
    model.respond = "a"
    parts = [A | {"weight": 3}, B | {"name": "has b"}]
    check = {"name": "all", "weighted": parts, "threshold": 0.8}
    result = one_step(repo, {"kind": "llm", "prompt": "?"}, [check], server=model).run().only
    assert result["checks"][0]["message"] == "scored 0.75; failed has b"
    assert {s["name"]: s["value"] for s in result["scores"]} == {"all": 0.75, "has b": False}


def test_a_failure_shows_the_threshold_and_not_the_rubric_of_a_part(repo, model):
    model.respond = '{"reason": "no", "pass": false, "score": 0.3}'
    check = {"weighted": [{"judge": "Is polite"}], "threshold": 0.7}
    one_step(repo, {"kind": "llm", "prompt": "?"}, [check], server=model)
    assert "expected: a score of at least 0.7" in repo.evalbot("run").out


def test_not_makes_no_pass_of_a_part_that_cannot_be_judged(repo, model):
    check = {"weighted": [{"min": 1}], "not": True}
    assert one_step(repo, {"kind": "llm", "prompt": "?"}, [check], server=model).run().code == 1


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"weighted": [A, {"contain": "b"}]}, "check 2 of `weighted`: `contain`"),
        ({"weighted": [A | {"weight": 0}]}, "could never fail"),
        ({"weighted": [A | {"weight": -1}]}, "from 0 up"),
        ({"weighted": [A | {"step": "s"}]}, "no `step`"),
        (A | {"ignore_case": True}, "goes with `exact: true`"),
        ({"max_turns": 1, "transform": "return 1"}, "does not go with"),
    ],
)
def test_mistakes_are_refused(check, cause):
    with pytest.raises(ValidationError, match=cause):
        Check.of(check)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (A | {"exact": True}, A),
        (A | {"exact": True}, {"contains": "A", "exact": True}),
        (A, A | {"transform": "return 'a'"}),
        ({"python": "return 0.1"}, {"python": "return 0.1", "lenient": True}),
        ({"weighted": [A, B], "threshold": 1}, {"weighted": [A, B], "threshold": 0.5}),
    ],
)
def test_an_edit_that_lets_more_pass_is_a_weakening(old, new):
    assert Check.of(old).implies(Check.of(old))
    assert not Check.of(new).implies(Check.of(old))
