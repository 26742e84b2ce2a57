import json

import pytest

from evalbot.report.json_report import json_report
from evalbot.results import EvalResult, Report, dumping
from evalbot.values import spelt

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
