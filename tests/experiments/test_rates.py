"""A check samples its failures again, which must not change a run's pass rate."""

from evalbot.records.analysis.sampled import Sampled
from evalbot.records.analysis.trend import point_of
from evalbot.records.nights import counted
from evalbot.records.store.runs import Store
from tests.experiments.helpers import dataset


def test_a_harmless_check_has_the_rate_of_the_run(repo, model, tmp_path):
    model.respond = lambda request: "no" if request.prompt.endswith("q3") else "ok"
    dataset(repo, model, count=4).run()
    checked = repo.replace("workflows/w.yaml", "old", "new").check()
    assert checked.evals["e#q3"]["samples"]["head"]["taken"] > 1

    rate = {"passed": 3, "failed": 1, "error": 0, "rate": 0.75}
    shown = repo.evalbot("show", "--json").json
    assert [shown["passes"], shown["checks"][0]["passes"]] == [rate, rate]
    compared = repo.evalbot("diff", "--json").json
    assert (compared["total"]["after"], compared["verdict"]) == (rate, "same")
    repo.evalbot("show", "--html", page := tmp_path / "page.html")
    assert "3/4 (75%)" in page.read_text()
    report = Store(repo.root).find("@1", "report")
    tallies = point_of(Sampled(report)).samples, counted(report.evals).samples
    assert [(tally.passed, tally.taken) for tally in tallies] == [(3, 4), (3, 4)]
    assert repo.evalbot("trace", "show", "--eval", "w/e#q3", "--sample", 2).code == 0
