import pytest

from tests.experiments.helpers import dataset
from tests.support.apps import App
from tests.support.model_server import Say
from tests.support.projects import is_judge

APP = """
    import json, os, urllib.request
    def run():
        body = {"model": "test", "messages": [{"role": "user", "content": "Hi"}]}
        for _ in range(2):
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            urllib.request.urlopen(url, json.dumps(body).encode())
"""


def briefly(request):
    """Billed by its length, as a provider does."""
    text = '{"pass": true}' if is_judge(request) else "ok"
    return Say(text, usage=(len(request.data) // 4, 12))


def test_earlier_runs_bring_the_estimate_near_the_cost_also_of_new_rows(repo, model):
    model.respond = briefly
    dataset(repo, model, 4, [{"judge": "Is kind"}])
    guess = repo.run("--dry-run").json["estimate"]["cost_usd"]
    repo.run("w/e#q0")
    learnt = repo.run("--dry-run").json["estimate"]["cost_usd"]
    paid = repo.run("--no-cache").json["totals"]["cost_usd"]
    assert (guess > 5 * paid, learnt) == (True, pytest.approx(paid, rel=0.15))


def test_an_apps_cost_is_known_once_it_has_run(repo, model):
    app = App(repo, "local").uses(model).python(APP)
    app.settings["models"]["dear"] = app.settings["models"]["openai"] | {"model": "dear"}
    app.settings["models"]["dear"]["price"] = {"input": 10, "output": 20}
    app.write()
    assert repo.run("--dry-run").json["estimate"]["cost_usd"] is None
    paid = repo.run(env=app.env).json["totals"]["cost_usd"]
    estimate = repo.run("--dry-run", "--model", "dear").json["estimate"]
    assert (estimate["model_calls"], estimate["cost_usd"]) == (4, pytest.approx(11 * paid))


@pytest.mark.parametrize("keys", [{}, {"metrics": {"pass_rate": {}}}], ids=["by case", "metrics"])
def test_a_checks_estimate_counts_the_base(repo, model, keys):
    dataset(repo, model, 8, **keys).replace("workflows/w.yaml", "old", "new")
    estimate = repo.check("--dry-run").json["estimate"]
    assert repo.check("--no-cache").code == 0
    assert estimate["replays"] == estimate["model_calls"] == len(model.requests) == 16
