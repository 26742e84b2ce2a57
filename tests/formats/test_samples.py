"""Files as earlier releases wrote or read them. A sample is never edited: add a new one."""

import shutil
from pathlib import Path

import pytest

from evalbot.records.store import Store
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


@pytest.mark.parametrize("name", ["fixtures.jsonl", "otlp.json", "spans.json"])
def test_imports_still_read(shop, name):
    assert shop.evalbot("import", SAMPLES / name).code == 0
    [run] = recorded(shop)
    assert (run.trigger, run.steps["total"].output) == ({"prices": [2, 3]}, 5)
    assert run.steps["answer"].output == {"text": "Five", "data": None}
