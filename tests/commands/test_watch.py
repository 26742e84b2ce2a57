import json
import subprocess
from contextlib import contextmanager

from tests.experiments.helpers import ASK, SAYS_OK, dataset
from tests.support.apps import App


@contextmanager
def watching(repo, *flags, env=None):
    """Gives a function that waits for the next report."""
    with repo.spawn("run", "--watch", "--json", *flags, env=env, stdout=subprocess.PIPE) as process:
        try:
            yield lambda: json.loads(process.stdout.readline())
        finally:
            process.terminate()
    assert process.returncode == 143


def replayed(report):
    return [result["case"] or result["id"] for result in report["evals"]]


def test_a_save_replays_what_it_touches_and_a_mistake_does_not_end_it(repo, model):
    other = {"workflows/x.yaml": {"steps": {"s": ASK}}}
    other["evals/x/e.yaml"] = {"step": "s", "trigger": {"q": "x"}, "expect": SAYS_OK}
    with watching(dataset(repo, model).write(other)) as report:
        assert replayed(report()) == ["q0", "q1", "x/e"]
        repo.write({"notes.md": "touches nothing"}).replace("workflows/w.yaml", "old", "new")
        assert replayed(report()) == ["q0", "q1"]
        repo.replace("evals/w/e.yaml", '"step"', '"stpe"')
        assert report()["problems"]
        mended = repo.read("evals/w/e.yaml").replace("stpe", "step").replace("q1", "q2")
        repo.write({"evals/w/e.yaml": mended})
        assert replayed(report()) == ["q2"]


def test_an_apps_code_starts_a_replay_and_its_logs_and_reports_do_not(repo):
    app = App(repo, "local").python("def run(): return 1")
    app.write()
    repo.commit(
        {"out.csv": "", "workflows/x.yaml": {"steps": {"s": {"kind": "tool", "tool": "t"}}}}
    )
    with watching(repo, "--csv", "out.csv", env=app.env) as report:
        assert report()["evals"][0]["output"] == 1
        unrelated = {"step": "s", "expect": [{"status": "succeeded"}]}
        repo.write({"log.txt": "a line", "evals/x/e.yaml": unrelated})
        assert replayed(report()) == ["x/e"]
        repo.write({"app.py": "def run(): return 2"})
        assert [result["output"] for result in report()["evals"]] == [2]
