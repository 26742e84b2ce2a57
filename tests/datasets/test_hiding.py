"""Own code never gets the file that says what is expected of it."""

import json

import pytest

from tests.support.repos import settings

LISTS_FILES = {"steps": {"s": {"kind": "command", "run": "echo data/*"}}}
EVAL = {"step": "s", "expect": [{"path": "text", "equals": {"$from": "expected"}}]}


def rows(count, edited=0):
    cases = (
        {"case_id": n, "inputs": {"edited": n < edited}, "expected": "data/app.txt"}
        for n in range(count)
    )
    return "".join(json.dumps(case) + "\n" for case in cases)


@pytest.fixture
def project(repo):
    files = {"evalbot.yaml": settings(), "workflows/w.yaml": LISTS_FILES, "data/app.txt": "x"}
    return repo.write(files)


def test_editing_three_rows_replays_three_cases_that_cannot_see_them(project):
    project.commit({"evals/w/e.yaml": EVAL | {"cases": "data/d.jsonl"}, "data/d.jsonl": rows(9)})
    ran = project.write({"data/d.jsonl": rows(9, edited=3)}).check()
    assert ran.json["steps"] == []
    assert [result["outcome"] for result in ran.json["evals"]] == ["passed"] * 3


def test_a_dataset_behind_a_link_is_hidden_too(project):
    project.write({"evals/w/e.yaml": EVAL | {"cases": "evals/d.jsonl"}, "data/d.jsonl": rows(1)})
    (project.root / "evals/d.jsonl").symlink_to("../data/d.jsonl")
    assert project.run().only["outcome"] == "passed"


def test_so_are_a_one_off_eval_and_its_dataset(project):
    project.write({"data/once.yaml": EVAL, "data/d.jsonl": rows(1)})
    assert project.run("data/once.yaml", "--dataset", "data/d.jsonl").only["outcome"] == "passed"


def test_so_is_the_dataset_of_a_workflow_that_a_second_check_leaves_unread(project):
    other = {
        "workflows/other.yaml": {"steps": {"s": {"kind": "tool", "tool": "t"}}},
        "evals/other/e.yaml": EVAL | {"cases": "data/d.jsonl"},
        "data/d.jsonl": rows(200),
    }
    project.commit(other | {"evals/w/e.yaml": EVAL | {"expected": "data/app.txt"}})
    project.write({"data/app.txt": "y"})
    assert [project.check().only["outcome"] for _ in range(2)] == ["passed"] * 2


def test_an_app_that_misses_the_file_is_told_why(project):
    reads = {"steps": {"s": {"kind": "command", "run": "cat data/d.jsonl"}}}
    project.write({"evals/w/e.yaml": EVAL | {"cases": "data/d.jsonl"}, "data/d.jsonl": rows(1)})
    reason = project.write({"workflows/w.yaml": reads}).run().only["reason"]
    assert "`data/d.jsonl` is left out" in reason
