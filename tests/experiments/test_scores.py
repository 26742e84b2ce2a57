import json

import pytest

from tests.experiments.helpers import dataset
from tests.support.model_server import UseTools
from tests.support.projects import is_judge, one_step
from tests.support.repos import settings
from tests.support.tool_server import ToolServer

STEPS = {
    "read": {"kind": "python", "code": "score('size', len(trigger['q']))\nreturn trigger['q']"},
    "answer": {"kind": "llm", "prompt": "rude {{ steps.read.output }}"},
    "wrap": {"kind": "python", "code": "return {'said': steps['answer']['output']['text']}"},
}
SCORERS = [
    {"name": "polite", "path": "said", "contains": "please"},
    {"name": "tone", "step": "answer", "judge": "Fits {{ trigger.q }}", "if": "trigger.q != 'x'"},
    {"name": "one_turn", "max_turns": 1},
]


def answers(request):
    if is_judge(request):
        return json.dumps({"pass": True, "score": 0.9 if "please" in request.prompt else 0.2})
    return "go away" if request.prompt.startswith("rude") else "please wait"


@pytest.fixture
def project(repo, model):
    model.respond = answers
    workflow = {"steps": STEPS, "scorers": SCORERS}
    return repo.write({"evalbot.yaml": settings(model), "workflows/w.yaml": workflow})


def record(repo, question="hello", *more):
    ran = repo.evalbot("exec", "w", "--trigger", json.dumps({"q": question}), "--json", *more)
    return ran.json["runs"][0]


def values(run):
    return {score["name"]: score["value"] for score in run["scores"]}


def test_scorers_score_finished_runs_and_not_their_own_work(project, model):
    run = record(project)
    assert values(run) == {"size": 5, "polite": False, "tone": 0.2, "one_turn": True}
    assert [score["source"] for score in run["scores"]] == ["code", "code", "judge", "code"]
    assert ("Rubric" in json.dumps(run), len(model.requests)) == (False, 2)
    assert "tone" not in values(record(project, "x"))
    assert list(project.evalbot("show", "--json").json["steps"]) == list(STEPS)


def test_a_failed_run_scores_false_and_a_judges_fault_scores_nothing(project, model):
    model.respond = "no verdict"
    project.replace("workflows/w.yaml", "return {'said'", "return 1 / 0, {'said'")
    ran = project.evalbot("exec", "w", "--trigger", '{"q": "hi"}', "--json").json
    assert values(ran["runs"][0]) == {"size": 2, "polite": False, "one_turn": True}
    assert "the scorer `tone`" in ran["warnings"][0]


def test_an_import_is_scored_once(project, model):
    outputs = {"read": "hi", "answer": {"text": "please"}, "wrap": {"said": "please"}}
    steps = {key: {"output": output} for key, output in outputs.items()}
    project.write(
        {"runs.jsonl": json.dumps({"workflow": "w", "trigger": {"q": "hi"}, "steps": steps})}
    )
    assert [project.evalbot("import", "runs.jsonl").code for _ in range(2)] == [0, 0]
    scores = project.evalbot("show", "--json").json["scores"]
    assert (scores["polite"]["mean"], scores["tone"]["mean"], len(model.requests)) == (1, 0.9, 1)


@pytest.mark.parametrize(
    ("scorer", "complaint"),
    [
        ({"present": True}, "needs a `name`"),
        ({"name": "polite", "present": True}, "needs a `name` of its own"),
        ({"name": "n", "step": "anser", "present": True}, "did you mean `answer`"),
        ({"name": "n", "if": "triger.q", "present": True}, "triger"),
    ],
)
def test_a_bad_scorer_is_named(project, scorer, complaint):
    project.write({"workflows/w.yaml": {"steps": STEPS, "scorers": [*SCORERS, scorer]}})
    ran = project.evalbot("lint")
    assert ran.code == 2
    assert "workflows/w.yaml:" in ran.err
    assert complaint in ran.err


def test_named_checks_and_judges_are_averaged_over_cases(repo, model):
    verdict = '{"pass": true, "score": 0.75}'
    model.respond = lambda r: verdict if is_judge(r) else "ok" if "q0" in r.prompt else "no"
    expect = [{"name": "right", "path": "text", "equals": "ok"}, {"name": "tone", "judge": "Kind"}]
    dataset(repo, model, 4, expect).run()
    assert repo.evalbot("score", "@1", "mood", "calm", "--eval", "w/e#q1").code == 0
    scores = repo.evalbot("show", "--json").json["scores"]
    assert {name: s["mean"] for name, s in scores.items()} == {
        "right": 0.25,
        "tone": 0.75,
        "mood": None,
    }
    assert (scores["mood"]["categories"], scores["mood"]["sources"]) == ({"calm": 1}, ["human"])


def test_scores_given_at_once_all_land_and_filter_runs(project):
    older, newer = record(project), record(project)
    givers = [project.spawn("score", older["id"], "stars", n) for n in (-1, 4, 3)]
    assert [giver.wait() for giver in givers] == [0, 0, 0]
    project.evalbot("score", "@1", "stars", 5, "--comment", "Spot on")

    def found(*bounds):
        runs = project.evalbot("runs", "--json", "--score", "stars", *bounds).json["runs"]
        return [(run["id"], run["scores"]["stars"]["mean"]) for run in runs]

    assert found() == [(newer["id"], 5), (older["id"], 2)]
    assert found("--min", 2, "--max", 4) == [(older["id"], 2)]
    assert found("--max", 0) == []
    assert "Spot on" in project.evalbot("show").out
    for wrong in (["stars", "nan"], ["stars", "4,5"], ["", 1], ["stars", "--coment"]):
        assert project.evalbot("score", "@1", *wrong).code == 2
    assert project.evalbot("runs", "--min", 1).code == 2


def test_a_fork_goes_on_from_its_step_and_shows_the_deltas(project):
    original = record(project)
    project.replace("workflows/w.yaml", "return trigger['q']", "return 'never replayed'")
    ran = project.evalbot(
        "fork", "@1", "answer", "--prompt", "kind {{ steps.read.output }}", "--json"
    )
    deltas = {name: s["delta"] for name, s in ran.json["comparison"]["total"]["scores"].items()}
    assert deltas == {"size": 0, "polite": 1, "tone": 0.7, "one_turn": 0}
    assert (ran.code, ran.json["warnings"], ran.json["run"]["fork"]["run"]) == (
        0,
        [],
        original["id"],
    )
    parted = project.evalbot("trace", "diff", "--json").json
    assert parted["rows"][parted["parts_at"]]["after"]["text"] == "kind hello"


def test_a_fork_makes_exactly_one_change(project, model):
    record(project, "x")
    project.evalbot("fork", "@1", "answer", "--param", "temperature=0.5")
    project.evalbot("fork", "@2", "answer", "--model", "other")
    sent = [(request.model, request.body.get("temperature")) for request in model.requests]
    assert sent == [("test", None), ("test", 0.5), ("other", None)]
    for wrong in (
        ["answer"],
        ["answer", "--model", "m", "--param", "seed=1"],
        ["answer", "--prompt", "no/such.md"],
        ["answer", "--prompt", "{{ steps.nope.output }}"],
        ["answer", "--prompt", "{{ broken"],
        ["wrap", "--model", "m"],
    ):
        assert project.evalbot("fork", "@1", *wrong).code == 2
    assert len(model.requests) == 3


def test_a_fork_of_a_fork_says_that_the_first_change_is_gone(project):
    original = record(project)
    project.evalbot("fork", "@1", "answer", "--model", "other")
    [warning] = project.evalbot("fork", "@1", "answer", "--param", "seed=1", "--json").json[
        "warnings"
    ]
    assert f'(model "other") is not kept; fork {original["id"]}' in warning


def test_a_number_with_a_comma_is_not_taken_for_a_category(project):
    record(project)
    ran = project.evalbot("score", "@1", "stars", "4,5")
    assert (ran.code, "two ways" in ran.err) == (2, True)


def test_a_fork_repeats_no_side_effect(repo, model):
    model.respond = lambda r: "done" if r.tool_answers else UseTools(("send", {"by": r.model}))
    with ToolServer() as server:
        config = {
            "tools": {"send": {"http": {"method": "POST", "url": server.url}}},
            "egress": ["127.0.0.1"],
        }
        agent = {"kind": "agent", "prompt": "Send it", "tools": ["send"]}
        one_step(repo, agent, [{"exit_ok": True}], server=model, config=config)
        recorded = record(repo, "hello", "--live")["steps"]["s"]["calls"][0]
        same, other = (
            repo.evalbot("fork", address, "s", *change, "--json").json["run"]["steps"]["s"][
                "calls"
            ][0]
            for address, change in (("@1", ["--param", "seed=1"]), ("@2", ["--model", "other"]))
        )
    assert (recorded["source"], len(server.requests)) == ("live", 1)
    assert (same["answer"], other["source"]) == (recorded["answer"], "default")


def test_a_fork_that_asks_something_new_says_that_it_was_not_recorded(repo, model):
    model.respond = "done"
    agent = {"kind": "agent", "prompt": "Look it up", "tools": ["find"]}
    config = {"tools": {"find": {"mutating": False}}}
    one_step(repo, agent, [{"exit_ok": True}], server=model, config=config)
    record(repo, "hello")
    model.respond = UseTools(("find", {"id": 1}))
    error = repo.evalbot("fork", "@1", "s", "--param", "seed=1", "--json").json["run"]["error"]
    assert error.endswith("; the recorded run holds no answer to this call")
