"""The assistant from end to end, in a copy of the example."""

import json
import shutil

import pytest

from tests.support.model_server import UseTools
from tests.support.needs import PROJECT
from tests.support.projects import is_judge

WORKFLOW = "workflows/support.yaml"
DRAFT = "name: charged-twice\nexpect: [{path: data.priority, equals: high}]"


def respond(request):
    if is_judge(request):
        return '{"pass": true}'
    if request.prompt.endswith("name, description and expect."):
        return DRAFT
    if request.tools and not request.tool_answers:
        return UseTools((request.tools[0], {"channel": "#on-call", "text": "Charged twice"}))
    category, priority = ("shipping", "low") if "parcel" in request.prompt else ("billing", "high")
    return json.dumps({"reason": "As it says", "category": category, "priority": priority})


@pytest.fixture
def example(repo, model):
    shutil.copytree(PROJECT / "examples/support", repo.root, dirs_exist_ok=True)
    model.respond = respond
    repo.replace("evalbot.yaml", "openai:gpt-6-luna", f'{{model: test, base_url: "{model.url}"}}')
    repo.replace("evalbot.yaml", "budget:", "sandbox: {mode: local}\nbudget:").commit()
    return repo


def done(repo, *arguments):
    ran = repo.evalbot(*arguments)
    assert ran.code == 0, ran.text
    return ran


def test_from_runs_to_a_draft_to_a_break_to_its_proven_fix(example, tmp_path):
    example.write({"evals/support/high-priority-pages.yaml": None})
    done(example, "exec", "support")
    for step, name in (("route", "route"), ("classify_ticket", "charged-twice")):
        done(example, "draft", f"support:{step}")
        done(example, "decide", f"support/{name}", "accept")
    assert "person1@example.com" in example.read("evals/support/charged-twice.yaml")
    base = example.commit()

    example.replace(WORKFLOW, "{priority, category} =", "{priority, category = 'other'} =")
    kept = example.read(WORKFLOW)
    example.replace(WORKFLOW, '=== "high"', '=== "High"').commit()
    assert example.evalbot("check", "--base", base, "--markdown", tmp_path / "comment").code == 1
    comment = (tmp_path / "comment").read_text()
    assert "Proven fix: fixes 1 of 1, breaks 0" in comment

    offered = comment.partition("Apply: `evalbot ")[2].partition("`")[0]
    assert "Do not merge" not in done(example, *offered.split()).out
    assert example.read(WORKFLOW) == kept
    assert "Safe to merge: 2 evals passed" in done(example, "check", "--base", base).out


def test_one_decide_mends_every_eval_after_a_rename(example):
    done(example, "exec", "support")
    example.replace(WORKFLOW, "classify_ticket", "classify")
    ran = example.evalbot("check", "--base", "HEAD")
    assert ran.code == 1
    done(example, *ran.out.partition("! `evalbot ")[2].partition("`")[0].split())
    assert done(example, "decisions", "--json").json["decisions"] == []
    ran = example.check()
    assert (ran.code, ran.json["warnings"], ran.json["totals"]["passed"]) == (0, [], 3)

    # The runs from before the rename still count.
    done(example, "draft", "support:classify")
    assert "step: classify\n" in example.read("evals/support/charged-twice.yaml")
    assert done(example, "make", "@1", "route", "--json").json["file"]


def test_a_patch_that_breaks_a_free_eval_pays_for_no_other(example, model):
    """`!==` mends the new eval. It would also page in the workflow's eval, which asks a model."""

    def low(category, page):
        steps = {"classify_ticket": {"output": {"data": {"priority": "low", "category": category}}}}
        return {"step": "route", "steps": steps, "expect": [{"path": "page", "equals": page}]}

    example.replace("evalbot.yaml", "budget:", "automatic: false\nbudget:")
    example.commit({"evals/support/parcel.yaml": low("shipping", False)})
    report = example.write({"evals/support/lockout.yaml": low("account", True)}).check().json
    assert "would break" in report["fix_notes"][0]
    assert (report["fixes"], model.requests) == ([], [])
