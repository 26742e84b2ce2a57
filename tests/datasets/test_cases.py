import json
from datetime import UTC, datetime

import pytest

from evalbot.spec.batches import Batch
from tests.support.projects import is_judge, one_step, outcomes, returning
from tests.support.repos import settings

DOUBLE = {"kind": "python", "code": "return inputs['n'] * 2"}
EXPECTED = [{"equals": {"$from": "expected"}}]


def rows(count, **edits):
    cases = [{"case_id": f"c{n}", "inputs": {"n": n}, "expected": 2 * n} for n in range(count)]
    cases = [case | edits.get(case["case_id"], {}) for case in cases]
    return "".join(json.dumps(case) + "\n" for case in cases)


@pytest.fixture
def project(repo):
    one_step(repo, DOUBLE, EXPECTED, cases="evals/w/d.jsonl").commit({"evals/w/d.jsonl": rows(20)})
    return repo


def test_a_case_lies_over_the_eval_and_adds_its_own_checks(repo):
    step = {"kind": "python", "code": "return [trigger, tools.call('t')]"}
    case = {"case_id": "a", "trigger": {"o": {"y": 3}}, "stubs": {"t": {"returns": 1}}}
    case["expect"] = [
        {"python": "return expected == 5"},
        {"called": "t", "times": {"$from": "expected"}},
    ]
    keys = {"trigger": {"o": {"x": 1, "y": 2}}, "stubs": {"t": {"fails": "no"}}, "expected": 5}
    result = one_step(repo, step, [{"present": True}], cases=[case], **keys).run().only
    assert result["output"] == [{"o": {"x": 1, "y": 3}}, 1]
    assert outcomes(result) == ["passed", "passed", "failed"]


def test_only_the_judge_sees_what_is_expected(repo, model):
    model.respond = '{"pass": true}'
    step = {"kind": "agent", "prompt": "{{ trigger }} {{ inputs }} {{ steps }} {{ artifacts }}"}
    cases = [{"case_id": "a", "expected": "MARKER"}]
    assert (
        one_step(repo, step, [{"judge": "Says {{ expected }}"}], server=model, cases=cases)
        .run()
        .code
        == 0
    )
    seen = [(is_judge(request), "MARKER" in json.dumps(request.body)) for request in model.requests]
    assert seen == [(False, False), (True, True)]


def test_editing_three_rows_replays_three_cases(project):
    edits = {name: {"inputs": {"n": 50}, "expected": 100} for name in ("c1", "c7")}
    lines = rows(21, **edits).splitlines(keepends=True)
    ran = project.write({"evals/w/d.jsonl": "".join(reversed(lines))}).check()
    assert sorted(result["case"] for result in ran.json["evals"]) == ["c1", "c20", "c7"]
    assert [w["how"] for w in ran.json["weakened"]] == ["case altered"]


def test_removing_cases_weakens_the_eval_once(project):
    ran = project.write({"evals/w/d.jsonl": rows(15)}).check()
    assert [(w["id"], w["how"]) for w in ran.json["weakened"]] == [("w/e", "case removed")]
    assert ran.json["evals"] == []


def test_a_dataset_is_one_row_of_the_comment_with_its_worst_cases_folded(project):
    project.replace("workflows/w.yaml", "inputs['n'] * 2", "min(inputs['n'], 14) * 2")
    ran = project.check("--markdown", "c.md")
    assert [e["case"] for e in ran.json["evals"] if e["blocks"]] == [f"c{n}" for n in range(15, 20)]
    comment = project.read("c.md")
    assert comment.count("| `w/e`") == 1
    assert (
        "| `w/e` (20 cases) | `s` | current | ✅ 20/20 | ❌ **5 regression, 15 passed** |"
        in comment
    )
    assert comment.count("</code>: regression</summary>") == 3
    assert "evalbot run 'w/e#c15'" in comment
    assert project.run("w/e#c15").only["outcome"] == "failed"


def test_another_dataset_may_take_the_place_of_the_cases(repo, tmp_path):
    (tmp_path / "mine.csv").write_text("case_id,inputs.n,expected\nx,4,8\n")
    ran = one_step(repo, DOUBLE, EXPECTED).run()
    assert (ran.code, ran.only["fit"], "--dataset" in ran.only["reason"]) == (3, "stale", True)
    ran = repo.run("w/e", "--dataset", tmp_path / "mine.csv", "--label", "try 1")
    assert (ran.code, ran.only["case"], ran.json["label"]) == (0, "x", "try 1")


def test_a_one_off_eval_runs_from_anywhere(project, tmp_path):
    (tmp_path / "try.yaml").write_text("step: s\ninputs: {n: 2}\nexpect: [{equals: 4}]\n")
    assert project.run(tmp_path / "try.yaml").only["outcome"] == "passed"
    ran = project.write({"workflows/x.yaml": {"steps": {"s": returning(1)}}}).run("../try.yaml")
    assert (ran.code, "folder named for its workflow: w, x" in ran.err) == (2, True)


@pytest.mark.parametrize("variant", [[], ["--variant", "HEAD"]])
def test_a_case_from_outside_may_fail_and_be_named(project, tmp_path, variant):
    (tmp_path / "mine.csv").write_text("case_id,inputs.n,expected\nx,4,8\ny,4,9\n")
    (tmp_path / "try.yaml").write_text(
        "step: s\ninputs: {n: 2}\ncases: [case_id: a, case_id: b]\nexpect: [{equals: 5}]\n"
    )
    mine = "--dataset", tmp_path / "mine.csv", *variant
    ran = project.run("w/e", *mine)
    assert (ran.code, [e["outcome"] for e in ran.json["evals"]]) == (1, ["passed", "failed"])
    assert project.run("w/e#y", *mine).only["case"] == "y"
    project.run(*mine, "--markdown", tmp_path / "comment.md")
    named = "| `y` |" if variant else f"run 'w/e#y' --dataset={mine[1]}"
    assert named in (tmp_path / "comment.md").read_text()
    assert "no case matches `w/e#c1`" in project.run("w/e#c1", *mine).err
    ran = project.run("../try.yaml#b", *variant)
    assert (ran.code, ran.only["case"]) == (1, "b")
    assert project.evalbot("decisions", "--json").json["decisions"] == []


def test_a_datasets_id_stands_for_its_worst_case_in_a_trace(project):
    project.run()
    project.replace("workflows/w.yaml", "inputs['n'] * 2", "min(inputs['n'], 18) * 2")
    assert "0 of 2 samples passed" in project.evalbot("run", "--repeat", 2).out
    assert project.evalbot("trace", "show", "--eval", "w/e", "--json").json["key"] == "w/e#c19"
    parted = project.evalbot("trace", "diff", "--eval", "w/e", "--json").json
    assert parted["after"]["key"] == "w/e#c19"
    assert "has cases; name one" in project.evalbot("score", "@1", "a", 1, "--eval", "w/e").err


def test_a_batch_takes_its_counts(project):
    project.write(
        {"evalbot.yaml": settings(batches={"smoke": {"run": {"w/e#c1": 3, "w/e#c2": 1}}})}
    )
    ran = project.run("--batch", "smoke")
    assert [result["samples"]["head"]["taken"] for result in ran.json["evals"]] == [3, 1]
    assert "no --dataset" in project.run("--batch", "smoke", "--dataset", "evalbot.yaml").err
    assert "did you mean `smoke`?" in project.run("--batch", "smok").err


@pytest.mark.parametrize(
    "bad", [{"schedule": "61 * * * *"}, {"schedule": "0 0 1"}, {"timezone": "Mars"}]
)
def test_a_batchs_schedule_is_validated(project, bad):
    project.write({"evalbot.yaml": settings(batches={"b": {"run": {"w": 1}} | bad})})
    assert project.evalbot("lint").code == 2


@pytest.mark.parametrize(
    ("since", "now", "started", "due"),
    [
        ("2026-01-05T07:00", "2026-01-05T07:29", 0, False),
        ("2026-01-05T07:00", "2026-01-05T07:30", 0, True),
        ("2026-07-06T06:00", "2026-07-06T06:45", 0, True),
        ("2026-01-09T07:31", "2026-01-11T23:00", 0, False),
        ("2026-01-05T07:00", "2026-02-05T07:00", 2, False),
    ],
)
def test_a_batch_comes_due_in_its_time_zone_until_its_count_is_used(since, now, started, due):
    batch = Batch(run={"w": 1}, schedule="30 8 * * 1-5", timezone="Europe/Berlin", max_count=2)
    times = (datetime.fromisoformat(text).replace(tzinfo=UTC) for text in (since, now))
    assert batch.is_due(*times, started) is due
