"""Precision, recall, F1 and the confusion table of a dataset."""

import json
import random

import pytest
from sklearn.metrics import precision_recall_fscore_support

from evalbot.checks.confusion import Confusion
from tests.support.projects import one_step

CLASSIFIED = [{"classified_as": {"$from": "expected.label"}}]


def classifier(repo, model, word, labels, expect=CLASSIFIED, **keys):
    cases = [
        {"case_id": n, "inputs": {"n": n, "half": n % 2}, "expected": {"label": label}}
        for n, label in enumerate(labels)
    ]
    step = {"kind": "llm", "prompt": word + " {{ inputs.n }}"}
    return one_step(repo, step, expect, server=model, cases=cases, **keys)


def saying(**answers):
    return lambda request: answers[request.prompt.split()[0]][int(request.prompt.split()[1])]


def test_the_rates_are_scikit_learns():
    chance = random.Random(1)
    for _ in range(30):
        expected = chance.choices("abcd", k=chance.randint(1, 30))
        given = chance.choices("abcx", k=len(expected))
        confusion, labels = Confusion(zip(expected, given, strict=True)), sorted(set(expected))
        keys = {"labels": labels, "zero_division": 0}
        *mean, _ = precision_recall_fscore_support(expected, given, average="macro", **keys)
        *each, _ = precision_recall_fscore_support(expected, given, **keys)
        assert confusion.mean() == pytest.approx(mean)
        for label, *rates in zip(labels, *each, strict=True):
            assert confusion.rates(label) == pytest.approx(rates)


def test_a_rare_class_that_is_lost_blocks_although_accuracy_stays(repo, model):
    labels = ["Spam"] * 8 + ["ham"] * 32
    model.respond = saying(old=["spam"] * 16 + ["ham"] * 24, new=["ham"] * 40)
    metrics = {"accuracy": {}, "f1": {"min": 0.7}, "recall:Spam": {}}
    classifier(repo, model, "old", labels, metrics=metrics).commit()
    ran = classifier(repo, model, "new", labels, metrics=metrics).check("--no-fix")
    rows = {row["name"]: (row["base"], row["head"], row["blocks"]) for row in ran.json["metrics"]}
    assert (ran.code, rows["accuracy"], rows["recall:Spam"]) == (1, (0.8, 0.8, False), (1, 0, True))
    assert rows["f1"] == (pytest.approx(16 / 21), pytest.approx(4 / 9), True)


@pytest.mark.parametrize(("name", "code"), [("team.f1", 0), ("f1:c", 3), ("other.f1", 3)])
def test_a_check_or_a_class_that_does_not_exist_is_an_error(repo, model, name, code):
    model.respond = saying(new="ab")
    expect = [CLASSIFIED[0] | {"name": "team"}]
    assert classifier(repo, model, "new", "ab", expect, metrics={name: {}}).run().code == code


@pytest.mark.parametrize(("by", "slices"), [("expected.label", []), ("inputs.half", ["0", "1"])])
def test_a_slice_of_one_class_has_no_f1(repo, model, by, slices):
    model.respond = saying(new="abba")
    classifier(repo, model, "new", "aabb", metrics={"f1": {}}, by=by)
    rows = repo.run().json["metrics"]
    assert [row["slice"] for row in rows if row["name"] == "f1"] == [None, *slices]


def test_the_table_is_shown_with_classes_as_text(repo, model):
    odd = "<b>@x|y"
    model.respond = saying(new=["a", odd, odd, "I cannot say"])
    classifier(repo, model, "new", ["a", "a", odd, odd])
    comment, page = repo.root.parent / "comment.md", repo.root.parent / "page.html"
    lines = repo.evalbot("run", "--markdown", comment, "--html", page).out.splitlines()
    assert "Classes of w/e: accuracy 50.0%, precision 75.0%, recall 50.0%, F1 58.3%" in lines
    assert ["a", "1", "1", "0", "100.0%", "50.0%", "66.7%"] in [line.split() for line in lines]
    assert "| `<b>@x\\|y` | `1` | `0` | `1` |" in comment.read_text()
    assert "<tr><td>&lt;b&gt;@x|y</td><td>1</td><td>0</td><td>1</td>" in page.read_text()


def test_of_many_classes_the_worst_are_shown(repo, model):
    labels = [f"c{n}" for n in range(22)]
    model.respond = saying(new=[*labels[:-1], "c3"])
    lines = classifier(repo, model, "new", labels).evalbot("run").out.splitlines()
    first = next(n for n, line in enumerate(lines) if "worst first" in line) + 1
    assert lines[first].split()[:4] == ["c21", "0/1", "c3", "(1)"]
    assert lines[first + 20] == "  …and 2 more"


def test_a_secret_in_a_wrong_answer_is_not_kept_in_lower_case(repo, model):
    secret = "AKIA" + "QWERTYUIOP234567"
    model.respond = saying(new=[secret])
    assert secret.lower() not in json.dumps(classifier(repo, model, "new", "a").run().json).lower()
