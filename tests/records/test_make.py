import json

import pytest

from tests.support.model_replies import UseTools
from tests.support.projects import returning
from tests.support.records import jsonl, made, recorded
from tests.support.repos import settings


def executed(repo, step, trigger, *flags, server=None, before=None, **config):
    steps = (before or {}) | {"s": step}
    repo.write({"evalbot.yaml": settings(server, **config), "workflows/w.yaml": {"steps": steps}})
    repo.evalbot("exec", "w", "--trigger", json.dumps(trigger), *flags)
    return made(repo, "@1", "s")


def test_the_eval_is_scrubbed_passes_and_catches_a_break(support):
    support.evalbot("exec", "support")
    run = recorded(support)[1]
    assert made(support, "@2", "route") == {
        "description": f"Made from {run.id} (exec)",
        "step": "route",
        "steps": {
            "ticket": {"output": {"amount": 250, "email": "person1@example.com", "seen": False}}
        },
        "expect": [
            {"path": "page", "equals": True},
            {"path": "to", "equals": "person1@example.com"},
        ],
    }
    assert support.run().only["outcome"] == "passed"
    support.replace("workflows/support.yaml", "> inputs", "< inputs")
    assert support.run().only["outcome"] == "failed"


def test_a_template_keeps_only_the_fields_that_it_reads(repo, model):
    prompt = "{{ steps.a.output.rows[1].x }} {{ trigger.shop.name }} {{ inputs.tone }}"
    before = {"a": returning({"rows": [{"x": 1}, {"x": 2, "y": 3}, {}]}), "b": returning(1)}
    trigger, flags = {"shop": {"name": "Al", "age": 3}}, ("--inputs", '{"tone": "dry", "n": 1}')
    step = {"kind": "llm", "prompt": prompt}
    written = executed(repo, step, trigger, *flags, server=model, before=before)
    assert written["steps"] == {"a": {"output": {"rows": [None, {"x": 2}]}}}
    assert written["trigger"] == {"shop": {"name": "Al"}}
    assert written["inputs"] == {"tone": "dry"}
    assert repo.run().code == 0
    assert model.requests[0].prompt == model.requests[1].prompt


def test_an_agents_eval_stubs_each_call_and_allows_another_wording(repo, model):
    def agent(wording, *orders):
        calls = [("order", {"id": order, "full": True}) for order in orders]
        return lambda request: wording if request.tool_answers else UseTools(*calls)

    model.respond = agent("Your order A-1001 has left our warehouse.", 1, 2)
    step = {"kind": "agent", "prompt": "{{ trigger.q }}", "tools": ["order"]}
    stubs = "--stubs", '{"order": [{"returns": "sent"}, {"fails": "unknown"}]}'
    tools = {"order": {"mutating": False}}
    written = executed(repo, step, {"q": "Where is A-1001?"}, *stubs, server=model, tools=tools)
    assert written["stubs"] == {
        "order": [{"when": {"id": 1}, "returns": "sent"}, {"fails": "unknown"}]
    }
    model.respond = agent("A-1001 is on its way to you.", 2, 1)
    assert [call["answer"] for call in repo.run().only["calls"]] == [None, "sent"]
    assert repo.run().code == 0
    model.respond = agent("", 1)
    assert repo.run("--no-cache").code == 1


@pytest.mark.parametrize(
    "output",
    [
        0,
        False,
        "a long line of text " * 9,
        "x" * 200,
        [{"id": n, "tags": ["a"] * 30} for n in range(5)],
        {"a-b": {"é": None, "": 1}, "$from": "x", "list": [{"$from": "y"}]},
        {f"k{n}": None for n in range(20)} | {"last": 1},
    ],
    ids=lambda output: str(output)[:12],
)
def test_checks_pass_on_the_output_and_fail_on_an_empty_one(repo, output):
    executed(repo, returning(output), {})
    assert repo.run().code == 0
    empty = dict.fromkeys(output) if isinstance(output, dict) else None
    assert repo.write({"workflows/w.yaml": {"steps": {"s": returning(empty)}}}).run().code == 1


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("javascript", "return [Date.now(), Math.random()]"),
        ("python", "import datetime\nreturn datetime.datetime.now().isoformat()"),
    ],
)
def test_code_that_reads_the_clock_gets_the_time_of_its_run(repo, kind, code):
    assert "now" in executed(repo, {"kind": kind, "code": code}, {})
    assert repo.run().only["output"] == recorded(repo)[0].steps["s"].output


def test_checks_follow_an_output_that_scrubbing_changes(repo):
    step = {"kind": "python", "code": "return trigger['email'].split('@')[0]"}
    assert executed(repo, step, {"email": "jo@acme.test"})["expect"] == [{"equals": "person1"}]
    assert repo.run().code == 0


def test_a_failed_step_gives_an_eval_that_expects_the_failure(repo):
    written = executed(repo, {"kind": "python", "code": "raise ValueError('no')"}, {})
    assert written["expect"][0]["status"] == "failed"
    assert repo.run().code == 0


def test_no_file_is_overwritten_or_written_elsewhere(support):
    support.evalbot("exec", "support")
    support.write({"evals/support/mine.yml": {"step": "route", "expect": [{"equals": 1}]}}).commit()
    for name in ("mine", "mine.yaml", "../../evalbot", ".hidden"):
        assert support.evalbot("make", "@1", "route", "--name", name).code == 2
    assert support.git("status", "--porcelain") == ""


def test_a_step_without_a_run_is_told_how_to_get_one(support):
    assert "evalbot exec" in support.evalbot("make", "@1", "notify").err
    support.evalbot("exec", "support", "--trigger", '{"amount": 1, "email": "x"}')
    ran = support.evalbot("make", "@1", "notify")
    assert ran.code == 2
    assert "evalbot exec support" in ran.err
    support.evalbot("exec", "support")
    assert f"try {recorded(support)[1].id}" in support.evalbot("make", "@1", "notify").err
    assert "did you mean `route`" in support.evalbot("make", "@1", "rout").err


def test_a_file_of_one_run_needs_no_import(support):
    line = {"workflow": "support", "trigger": {"amount": 1, "email": "x", "more": 2}}
    line["steps"] = {"ticket": {"output": {"amount": 1, "email": "x", "seen": False}}}
    support.write({"one.jsonl": jsonl(line)})
    assert made(support, "one.jsonl", "ticket")["trigger"] == {"amount": 1, "email": "x"}


def test_own_code_that_asked_no_model_is_held_to_what_a_replay_gives_again(repo):
    app = "import os\ndef quote(n):\n    return {'total': n * 1.5, 'id': os.urandom(8).hex()}\n"
    step = {"kind": "python", "call": "app:quote", "with": {"n": "{{ trigger.n }}"}}
    written = executed(repo.write({"app.py": app}), step, {"n": 3})
    assert written["expect"] == [{"path": "total", "equals": 4.5}]
