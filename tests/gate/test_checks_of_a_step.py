"""In an eval of a whole workflow, a check may look at any step."""

import pytest

from tests.support.repos import settings

FLOW = """
steps:
  price: {kind: python, code: "return {'total': trigger['n'] * 2}"}
  bill: {kind: tool, tool: pay, with: {total: "{{ steps.price.output.total }}"}}
  thank: {kind: tool, tool: pay, with: {total: 0}}
  rare: {kind: python, if: "trigger.n > 9", code: "return 1"}
"""
PRICE = {"step": "price", "path": "total", "equals": 6}


def files(*expect, flow=FLOW, **more):
    whole = {"scope": "workflow", "trigger": {"n": 3}, "expect": list(expect)} | more
    return {"workflows/w.yaml": flow, "evals/w/e.yaml": whole, "evalbot.yaml": settings()}


def test_it_sees_that_steps_output_and_calls(repo):
    checks = [
        PRICE,
        PRICE | {"equals": 7},
        {"step": "bill", "called": "pay", "times": 1},
        {"step": "thank", "called": "pay", "with": {"total": 6}},
        {"step": "rare", "equals": 2, "not": True},
        {"step": "prize", "present": False},
    ]
    found = repo.write(files(*checks)).run().only["checks"]
    assert [check["outcome"] for check in found] == ["passed", "failed", "passed", *["failed"] * 3]
    assert found[0]["name"] == "price: total equals 6"
    assert found[4]["message"] == "`rare` gave no output"


@pytest.mark.parametrize(
    ("check", "more", "words"),
    [
        (PRICE, {"steps": {"price": {"output": {"total": 6}}}}, "which has a fixture"),
        (PRICE, {"scope": "step", "step": "price"}, "only in an eval with `scope: workflow`"),
        ({"step": "price", "status": "succeeded"}, {}, "is about the whole workflow"),
    ],
)
def test_one_that_could_mislead_is_refused(repo, check, more, words):
    [problem] = repo.write(files(check, **more)).run().json["problems"]
    assert words in problem["message"]


def test_it_is_evidence_for_its_step_alone(repo):
    repo.commit(files(PRICE))
    changed = FLOW.replace("['n'] * 2", "['n'] + 3").replace("total: 0", "total: 1")
    ran = repo.write({"workflows/w.yaml": changed}).check("--no-fix")
    assert [step["step"] for step in ran.json["uncovered"]] == ["thank"]


def test_pointing_it_at_another_step_weakens_the_eval(repo):
    called = {"step": "bill", "called": "pay"}
    repo.commit(files(called))
    ran = repo.write(files(called | {"step": "thank"})).check("--no-fix")
    assert [one["how"] for one in ran.json["weakened"]] == ["check altered"]


def test_following_a_rename_does_not(repo):
    repo.commit(files({"step": "thank", "called": "pay"}))
    renamed = files({"step": "greet", "called": "pay"}, flow=FLOW.replace("thank", "greet"))
    ran = repo.write(renamed).check("--no-fix")
    assert (ran.json["weakened"], ran.code) == ([], 0)
