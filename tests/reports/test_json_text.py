import json

import pytest

from evalbot.report.json_report import json_report
from evalbot.results import EvalResult, Report, dumping
from evalbot.values import spelt
from tests.support.projects import one_step

OUTPUTS = ["plain", "Grüße 😀", "half \ud83d", '"evals": [', {"evals": []}, 10**30, spelt("1.10")]


@pytest.mark.parametrize("count", [0, 1, 2, 5])
@pytest.mark.parametrize("output", OUTPUTS, ids=ascii)
def test_a_report_is_its_plain_data_in_ascii(monkeypatch, output, count):
    monkeypatch.setattr(dumping, "_EVALS_AT_ONCE", 2)
    results = [
        EvalResult(id=f"w/{n}", workflow="w", step="s", file="e.yaml", output=output)
        for n in range(count)
    ]
    report = Report(command="run", label='"evals": []', evals=results)
    assert json_report(report) == json.dumps(report.model_dump())


@pytest.mark.parametrize("can_store", [True, False])
def test_a_run_prints_its_whole_report_whether_or_not_it_is_stored(repo, model, can_store):
    model.respond = "Grüße\n##[error]"
    one_step(repo, {"kind": "llm", "prompt": "Hi"}, [{"contains": "Grüße"}], server=model)
    if not can_store:
        repo.write({".evalbot/runs": "in the way"})
    ran = repo.run()
    assert (ran.out.count("\n"), "##[" in ran.out) == (1, False)
    assert ran.json["evals"][0]["output"]["text"] == "Grüße\n##[error]"
    stored = [json.loads(file.read_text()) for file in repo.root.glob(".evalbot/runs/*")]
    assert stored == ([ran.json] if can_store else [])
