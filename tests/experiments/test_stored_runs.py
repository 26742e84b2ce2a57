import gzip
import json

import pytest

from tests.experiments.helpers import ASK, SAYS_OK, dataset, ok_if_new
from tests.support.model_server import FORMATS, UseTools
from tests.support.projects import is_judge, one_step
from tests.support.repos import settings

AGENT = {"kind": "agent", "system": "Be brief.", "prompt": "Find it", "tools": ["db.find"]}
TOOLS = {"tools": {"db.find": {}}}


def finds_twice(request):
    if is_judge(request):
        return '{"pass": true, "reason": "the judge speaks"}'
    return UseTools((request.tools[0], {"id": 7})) if len(request.tool_answers) < 2 else "ok"


def events(repo, *arguments):
    return repo.evalbot("trace", "show", "--json", *arguments).json["events"]


@pytest.mark.parametrize("provider", FORMATS)
def test_a_trace_has_each_turn_once_and_in_order_also_from_the_cache(repo, model, provider):
    model.respond = finds_twice
    stubs = {"db.find": [{"fails": "busy"}, {"returns": {"row": 1}}]}
    one_step(repo, AGENT, SAYS_OK, server=model, config=TOOLS, stubs=stubs)
    repo.replace("evalbot.yaml", '"model":', f'"provider": "{provider}", "model":')
    assert "Find it" not in repo.run().out
    first = events(repo)
    kinds = "system user reply call reply call reply output"
    assert [event["kind"] for event in first] == kinds.split()
    assert (first[3]["call"]["error"], first[5]["call"]["answer"]) == ("busy", {"row": 1})
    repo.run()
    assert (events(repo), len(model.requests)) == (first, 3)
    assert "The traces are the same." in repo.evalbot("trace", "diff").out
    assert len(repo.evalbot("trace", "steps").out.splitlines()) == 2 + 8
    summed = repo.evalbot("trace", "report", "--json").json
    assert summed["tools"] == [{"tool": "db.find", "calls": 2, "failed": 1, "repeated": 1}]


def test_a_trace_holds_no_key_no_expected_and_no_judge(repo, model):
    key = "a-key-of-some-length"
    model.respond = lambda r: finds_twice(r) if is_judge(r) else f"you sent {key}"
    expect = [{"judge": "Says {{ expected }}"}]
    one_step(repo, ASK, expect, server=model, trigger={"q": key}, expected="the-answer")
    repo.replace("evalbot.yaml", '"model":', '"api_key_env": "KEY", "model":')
    assert repo.run(env={"KEY": key}).code == 0
    [file] = (repo.root / ".evalbot/traces").iterdir()
    stored = gzip.decompress(file.read_bytes()).decode()
    assert "old [redacted]" in stored
    assert "the-answer" in model.requests[1].prompt
    assert not [text for text in (key, "the-answer", "Rubric", "judge speaks") if text in stored]


def test_a_trace_of_own_code_is_what_the_gateway_saw(repo, model):
    app = """
        import json, os, urllib.request
        def ask():
            body = {"model": "test", "messages": [{"role": "user", "content": "from the app"}]}
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            reply = json.load(urllib.request.urlopen(url, json.dumps(body).encode()))
            return reply["choices"][0]["message"]["content"]
    """
    one_step(repo, {"kind": "python", "call": "app:ask"}, [{"equals": "ok"}], server=model)
    assert repo.write({"app.py": app}).run("--sandbox", "local").code == 0
    said = [(event["kind"], event["text"]) for event in events(repo)]
    assert said == [("user", "from the app"), ("reply", "ok"), ("output", "")]


def test_a_check_keeps_the_traces_of_both_sides(repo, model):
    model.respond = lambda request: "no" if "new" in request.prompt else "ok"
    dataset(repo, model, 1).replace("workflows/w.yaml", "old", "new").check()
    assert [events(repo, *side)[0]["text"] for side in ([], ["--base"])] == ["new q0", "old q0"]


def test_a_cached_run_does_not_look_cheaper(repo, model):
    dataset(repo, model).run()
    repo.run()
    found = repo.evalbot("diff", "--json").json
    cost = found["total"]["metrics"]["cost_usd"]
    assert (cost["after"]["median"], cost["delta"]) == (40e-6, 0)
    assert "came from the cache" in found["notes"][0]


def test_only_the_cases_of_both_runs_are_compared(repo, model):
    dataset(repo, model).run("w/e#q0")
    repo.run("w/e#q1")
    assert "no other run has a case in common" in repo.evalbot("diff").err
    assert repo.evalbot("diff", "@2", "@1").code == 2
    repo.run()
    found = repo.evalbot("diff", "--json").json
    assert (found["only_after"], found["total"]["after"]["passed"]) == (["w/e#q0"], 1)


def test_a_report_from_elsewhere_can_be_compared_but_has_no_traces(repo, model):
    model.respond = ok_if_new
    report = dataset(repo, model).run().json | {"id": "../elsewhere"}
    repo.write({"old.json": report}).replace("workflows/w.yaml", "old", "new").run()
    assert repo.evalbot("diff", "old.json", "--json").json["total"]["delta"] == 1
    traced = repo.evalbot("trace", "show", "old.json")
    assert traced.code == 2
    assert "are not here" in traced.err


def test_show_gives_a_datasets_check_one_row_and_the_worst_cases(repo, model):
    model.respond = lambda request: request.prompt[-1]
    cases = [{"case_id": q, "trigger": {"q": q}, "expected": e} for q, e in ("aa", "bb", "cx")]
    expect = [{"max_turns": 1}, {"path": "text", "equals": {"$from": "expected"}}]
    one_step(repo, ASK, expect, server=model, cases=cases).run("--repeat", 2)
    found = repo.evalbot("show", "--json").json
    rows = [(check["name"], check["passes"]["passed"]) for check in found["checks"]]
    assert rows == [("text equals …", 4), ("max_turns 1", 6)]
    assert [result["case"] for result in found["worst"]] == ["c"]
    assert "did you mean `w/e#" in repo.evalbot("trace", "show", "--eval", "w/e#z").err
    assert "has 2 samples" in repo.evalbot("trace", "show", "--sample", 3).err


def test_a_models_text_cannot_act_on_the_terminal(repo, model):
    model.respond = lambda request: f"\x1b[2J\n::error::{request.prompt}"
    dataset(repo, model).run("--variant", "v")
    for command in ("show", "trace show", "trace steps", "trace diff"):
        out = repo.evalbot(*command.split()).out
        assert "error::" in out
        assert "\x1b" not in out
        assert not [line for line in out.splitlines() if line.lstrip().startswith("::")]


def test_usage_counts_what_was_paid_by_model_and_step(repo, model):
    model.respond = lambda request: '{"pass": true}'
    dataset(repo, model, expect=[{"judge": "Is kind"}], judge_model="unpriced-model").run()
    repo.run()
    repo.evalbot("exec", "w", "--trigger", '{"q": 1}')
    found = repo.evalbot("usage", "--json").json
    assert sum(bill["calls"] for bill in found["by_month"]) == len(model.requests)
    steps = [(b["name"], b["role"], b["cost_usd"]) for b in found["by_step"]]
    assert steps == [("w:s", "judge", None), ("w:s", "step", pytest.approx(3 * 40e-6))]
    assert found["total"]["cost_usd"] is None
    assert "$0.00012 + unknown" in repo.evalbot("usage").out
    assert repo.evalbot("usage", "--month", "2001-01", "--json").json["by_model"] == []
    assert "from here in 2001-01." in repo.evalbot("usage", "--month", "2001-01").out


def test_usage_counts_the_calls_before_a_line_that_was_cut_short(repo, model):
    dataset(repo, model).run()
    [book] = repo.root.glob(".evalbot/usage/*")
    [sums] = book.read_text().splitlines()
    book.write_text(f"{sums}\n{sums}\n{sums[:50]}")
    found = repo.evalbot("usage", "--json").json
    assert found["total"]["calls"] == 2 * len(model.requests) > 0
    assert found["warnings"][0].endswith("is left out from line 3 on")


def test_the_assistants_usage_stands_apart(repo, model):
    workflow = {"steps": {"s": ASK}}
    repo.write({"evalbot.yaml": settings(model), "workflows/w.yaml": workflow})
    repo.evalbot("exec", "w", "--trigger", json.dumps({"q": "hello"}))
    repo.evalbot("draft", "w:s")
    found = repo.evalbot("usage", "--json").json
    own = sum(request.prompt == "old hello" for request in model.requests)
    assert found["assistant"]["total"]["calls"] == len(model.requests) - own > 0
    assert found["total"]["calls"] == own
