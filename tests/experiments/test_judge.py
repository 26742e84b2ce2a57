"""`evalbot judge`, and people's scores beside a judge's."""

import json
import random
from collections import Counter

import pytest
from sklearn.metrics import accuracy_score, cohen_kappa_score

from evalbot.results.agreement import RatedOutput, agreement_of
from tests.experiments.helpers import ASK, dataset
from tests.support.projects import is_judge, one_step, returning

KIND = [{"name": "kind", "judge": "Is kind"}]
RATED = """\
case_id,trigger.q,expected.human.output,expected.human.kind
a,1,please sit,TRUE
b,2,please go away,fail
c,3,get out,0
d,4,welcome,0.9
e,5,maybe please,yes
unrated,6,,
"""


def verdict(passes):
    return json.dumps({"pass": passes, "score": 0.9 if passes else 0.1, "reason": "So it reads"})


def judged(repo, *more):
    return repo.evalbot("judge", "w/e", "--json", *more)


def test_agreement_and_kappa_are_scikit_learns():
    chance = random.Random(3)
    for _ in range(30):
        people = [True, False, *(chance.random() < 0.7 for _ in range(20))]
        judge = [vote != (chance.random() < 0.3) for vote in people]
        pairs = zip(people, judge, strict=True)
        found = agreement_of("n", [RatedOutput(key="k", people=p, judge=[j]) for p, j in pairs])
        wanted = accuracy_score(people, judge), cohen_kappa_score(people, judge)
        assert (found.agreement, found.kappa) == pytest.approx(wanted)
    alike = agreement_of("n", [RatedOutput(key="k", people=True, judge=[True])])
    assert (alike.agreement, alike.kappa, alike.self_disagreement) == (1, None, None)


def test_a_column_of_verdicts_is_compared_without_running_the_step(repo, model):
    asked = Counter()

    def respond(request):
        asked[request.prompt] += 1
        wavers = "maybe" in request.prompt and asked[request.prompt] == 2
        return verdict("please" in request.prompt and not wavers)

    model.respond = respond
    one_step(repo, ASK, KIND, server=model, cases="rated.csv").write({"rated.csv": RATED})
    [found] = judged(repo).json["judges"]
    figures = ("outputs", "agreement", "too_lenient", "too_strict", "self_disagreement")
    assert [found[figure] for figure in figures] == [5, 0.6, 1, 1, 0.2]
    assert [row["key"] for row in found["differing"]] == ["w/e#b", "w/e#d"]
    text = repo.evalbot("judge", "w/e").out
    assert "w/e#b: people fail it, the judge passes it\n  output  please go away" in text
    assert "both verdicts on `w/e#e`" in text
    assert (len(model.requests), all(map(is_judge, model.requests))) == (15, True)
    assert repo.evalbot("lint", "--json").json["warnings"] == []

    repo.replace("rated.csv", "human.kind", "human.Kind")
    assert "`expected.human.Kind` is left out: no judge has that name" in judged(repo).err
    repo.replace("rated.csv", "human.Kind", "human.kind")
    repo.replace("rated.csv", "0.9", "4")
    assert "rated.csv:5: `expected.human.kind` is `4`, not true or false" in judged(repo).err


def test_a_verdict_without_its_output_replays_the_step_and_an_error_is_no_verdict(repo, model):
    def respond(request):
        if is_judge(request):
            return "no idea" if "old b" in request.prompt else verdict(True)
        return request.prompt

    model.respond = respond
    cases = [{"case_id": q, "trigger": {"q": q}, "expected": {"human": {"kind": 1}}} for q in "ab"]
    ran = judged(one_step(repo, ASK, KIND, server=model, cases=cases))
    assert (ran.code, ran.json["judges"][0]["outputs"]) == (3, 1)
    assert ran.json["errors"] == ["w/e#b: the judge's reply has no verdict: no idea"]
    assert "people may have seen another" in ran.json["warnings"][0]


def test_scores_of_a_run_are_compared_with_todays_rubric_and_never_averaged_in(repo, model):
    def respond(request):
        if not is_judge(request):
            return f"answer to {request.prompt}"
        return verdict("strict" not in request.prompt or "q0" in request.prompt)

    model.respond = respond
    dataset(repo, model, 4, KIND).run()
    assert "evalbot score @1 kind true --eval 'w/e#q0'" in judged(repo).err
    for case, value in [(0, "true"), (1, "false"), (2, "true"), (2, "false"), (3, "false")]:
        assert repo.evalbot("score", "@1", "kind", value, "--eval", f"w/e#q{case}").code == 0
    scores = repo.evalbot("show", "--json").json["scores"]
    assert {name: s["mean"] for name, s in scores.items()} == {"kind": 0.9, "kind (people)": 0.4}

    repo.replace("evals/w/e.yaml", "Is kind", "Is strictly kind")
    repo.write({"evals/w/e.yaml": repo.read("evals/w/e.yaml").replace("q3", "q9", 2)})
    repo.write({"evals/w/e.yaml": repo.read("evals/w/e.yaml").replace("q9", "q3", 1)})
    model.requests.clear()
    found = judged(repo, "--repeat", 1).json
    assert [(j["outputs"], j["kappa"]) for j in found["judges"]] == [(2, 1)]
    assert found["warnings"] == [
        "1 score left out: the step gave no output, or its input has been edited since",
        "2 scores left out: people are split",
    ]
    assert ["answer to old" in request.prompt for request in model.requests] == [True, True]


def test_a_stored_workflow_gives_the_judge_the_steps_that_ran(repo, model):
    model.respond = verdict(True)
    one_step(repo, returning("30 days"), [], server=model, before={"pages": returning("A month")})
    expect = [{"faithful_to": "{{ steps.pages.output }}"}]
    trigger = {"to": "kim@example.com", "password": "hunter2-0123"}
    repo.write(
        {"evals/w/e.yaml": {"scope": "workflow", "trigger": trigger, "expect": expect}}
    ).run()
    repo.evalbot("score", "@1", "faithfulness", "fail", "--eval", "w/e", "--comment", "Not so")
    [row] = judged(repo, "--repeat", 1, "--no-cache").json["judges"][0]["differing"]
    assert (row["output"], row["comment"]) == ("30 days", "Not so")
    assert model.requests[1].prompt == model.requests[0].prompt
