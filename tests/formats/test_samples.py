"""Files as earlier releases wrote or read them. A sample is never edited: add a new one.

The nightly history is opened in tests/github/test_nightly.py.
"""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from evalbot.bot import artifact
from evalbot.records.store.codec import decode, encode
from evalbot.records.store.runs import Store
from evalbot.records.store.scores import given_by_run
from evalbot.records.store.spending import booked
from tests.fixes.shop import CHANGED, PROMPT, changed_lines, doubt, the_fix, triage, wish
from tests.support.projects import one_step
from tests.support.records import recorded

SAMPLES = Path(__file__).with_name("samples")
STEPS = {
    "total": {"kind": "python", "code": "return sum(trigger['prices'])"},
    "answer": {"kind": "llm", "prompt": "Say {{ steps.total.output }}"},
}


@pytest.fixture
def shop(repo):
    return repo.write({"workflows/shop.yaml": {"steps": STEPS}})


def test_stored_records_still_open(shop):
    shutil.copytree(SAMPLES / "stored", shop.root / ".evalbot/runs")
    store = Store(shop.root)
    run, report = store.find("@1", "recorded"), store.find("@1", "report")
    assert (run.trigger, run.steps["total"].output) == ({"prices": [2, 3]}, 5)
    assert (report.gate, report.evals[0].output, report.totals.passed) == ("passed", 5, 1)


def test_an_imported_runs_turns_open_as_its_trace():
    run = decode(json.loads((SAMPLES / "imported-turns.json").read_text()))
    asks, call, answers, output = run.steps["helper"].trace
    assert (asks.tools, asks.usage.input_tokens) == (("count_stock",), 10)
    assert call.call.answer == {"left": 4}
    assert answers.text == output.output["text"] == "Yes, four are left."
    assert decode(json.loads(b"".join(encode(run)))) == run


@pytest.mark.parametrize("name", ["fixtures.jsonl", "otlp.json", "spans.json"])
def test_imports_still_read(shop, name):
    assert shop.evalbot("import", SAMPLES / name).code == 0
    [run] = recorded(shop)
    assert (run.trigger, run.steps["total"].output) == ({"prices": [2, 3]}, 5)
    assert run.steps["answer"].output == {"text": "Five", "data": None}


def test_a_projects_files_still_run_and_its_answers_still_hold(repo, model):
    shutil.copytree(SAMPLES / "project", repo.root, dirs_exist_ok=True)
    model.respond = "Five"
    ran = repo.replace("evalbot.yaml", "http://127.0.0.1:1/v1", model.url).run()
    assert (ran.code, sorted(ran.evals)) == (0, ["answer", "post", "total#none", "total#two"])
    assert (model.requests[0].system, model.requests[0].prompt) == ("Prices are in EUR.", "Say 5")

    repo.replace("evalbot.yaml", model.url, "http://127.0.0.1:1/v1")

    def open_decisions():
        return {d["step"] for d in repo.evalbot("decisions", "--json").json["decisions"]}

    # A dismissal holds a fingerprint, so this fails too if those are computed in another way.
    assert open_decisions() == set()
    repo.write({"evals/decisions.yaml": None})
    assert open_decisions() == {"notify", "idle"}


def test_traces_spending_and_scores_still_open(shop):
    shutil.copytree(SAMPLES / "kept", shop.root / ".evalbot")
    report, warnings = Store(shop.root).find("@1", "report"), []
    shown = shop.evalbot("trace", "show").out
    assert ("Say 5" in shown, "Five" in shown) == (True, True)
    [spending] = booked(shop.root, warnings)
    assert [(line.step, line.usage.input_tokens) for line in spending.lines] == [("answer", 20)]
    [score] = given_by_run(shop.root, warnings)[report.id]
    assert (score.name, score.value, score.comment, warnings) == ("tone", 0.75, "Brief", [])


def test_a_cached_reply_still_answers(repo, model):
    one_step(repo, {"kind": "llm", "prompt": "Say 5"}, [{"contains": "Five"}], server=model).run()
    # Its name holds the server's port, so it takes the place of the one that was just made.
    [made], [sample] = repo.root.glob(".evalbot/cache/*.json"), SAMPLES.glob("kept/cache/*")
    shutil.copy(sample, made)
    assert (repo.run().code, len(model.requests)) == (0, 1)


def remembering(repo, sample):
    made = list(repo.root.glob(".evalbot/cache/fix-*"))
    assert made
    for file in made:
        shutil.copy(SAMPLES / sample, file)


def test_the_assistants_remembered_advice_is_still_used(repo, model):
    wish(repo, model)
    model.respond = doubt("w/huge")
    assert repo.check().json["fixes"] == []
    remembering(repo, "fix-advice.json")
    model.requests.clear()
    assert (the_fix(repo.check())["fixes"], model.requests) == (["w/huge"], [])


def test_a_remembered_proof_is_still_believed(repo, model):
    proven = the_fix(triage(repo, model).check())
    assert changed_lines(proven) == ["-Answer in French.", "+Answer in English."]
    # It says "fixed", now also of the patches that were tried first and failed.
    remembering(repo, "fix-proof.json")
    model.requests.clear()
    believed = the_fix(repo.check())
    assert changed_lines(believed) == ["-Sort the ticket, please.", "+Sort the ticket."]
    # The check's own samples of each side, and none of a patch.
    assert {request.prompt.strip() for request in model.requests} == {
        PROMPT.strip(),
        CHANGED.strip(),
    }


def test_a_forks_report_still_opens():
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        files.write(SAMPLES / "fork-report.json", "fork-report.json")
    report = artifact._opened(archive.getvalue()).report
    [result], [fix] = report.evals, report.fixes
    assert (result.verdict, result.checks[0].actual, fix.fixes) == ("regression", 9, ["shop/three"])
