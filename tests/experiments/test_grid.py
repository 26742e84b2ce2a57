import csv
import io

import pytest

from tests.experiments.helpers import dataset
from tests.n8n.building import an_eval, chat_model, node, replayed, start, workflow
from tests.support.apps import App
from tests.support.model_server import Say
from tests.support.projects import is_judge, one_step, returning
from tests.support.repos import settings

MODELS = "--model", "a", "--model", "b"


def verdicts(ran, name="pass_rate"):
    changes = (row for column in ran.json["grid"]["columns"] for row in column["changes"])
    return [row["verdict"] for row in changes if row["name"] == name]


def names(ran):
    return [column["name"] for column in ran.json["grid"]["columns"]]


def test_every_combination_is_replayed_and_the_judge_stays(repo, model):
    model.respond = lambda request: '{"pass": true}' if is_judge(request) else "ok"
    ran = dataset(repo, model, 1, [{"judge": "Is kind"}]).run(*MODELS, "--variant", "v")
    assert names(ran) == ["a", "b", "v · a", "v · b"]
    asked = sorted((r.model, r.prompt) for r in model.requests if not is_judge(r))
    assert asked == [("a", "new q0"), ("a", "old q0"), ("b", "new q0"), ("b", "old q0")]
    assert [request.model for request in model.requests if is_judge(request)] == ["test"] * 4


def test_only_a_clear_difference_is_more_than_noise_and_each_column_has_its_cost(repo, model):
    fails = {"test": 0, "near": 2, "far": 15}
    model.respond = lambda r: Say(
        "no" if int(r.prompt[5:]) < fails[r.model] else "ok", usage=(9, 1)
    )
    own = settings(model)["models"]["default"]
    cheap = own | {"model": "far", "price": {"input": 0.1, "output": 0.1}}
    dataset(repo, model, 20, config={"models": {"default": own, "cheap": cheap}})
    ran = repo.run("--model", "default", "--model", "near", "--model", "cheap")
    assert (ran.code, verdicts(ran)) == (0, ["noise", "worse"])
    assert verdicts(ran, "cost_usd") == ["unknown", "better"]
    runs = [repo.evalbot("diff", "@3", run, "--json").json["after"] for run in ("@3", "@2", "@1")]
    paid = [run["totals"]["cost_usd"] for run in runs]
    assert paid == [pytest.approx(220e-6), None, pytest.approx(20e-6)]


def test_one_model_is_set_beside_the_steps_own_also_in_code(repo, model):
    code = {"kind": "python", "code": "return models.generate('Hi', {'model': 'mine'})['text']"}
    ran = one_step(repo, code, [{"equals": "ok"}], server=model).run("--model", "b")
    assert (ran.code, names(ran)) == (0, ["as written", "b"])
    assert sorted(request.model for request in model.requests) == ["b", "mine"]


def test_an_n8n_chain_asks_the_other_model(repo, model):
    chain = node("AI", "ai.chainLlm", 1.7, {"promptType": "define", "text": "Hi"})
    own = chat_model(model="own")
    flow = workflow(
        [start(), chain, own], [("Start", "AI"), (own["name"], "AI", "ai_languageModel")]
    )
    replayed(repo, flow, {"e": an_eval("AI", {"Start": [{}]})}, model)
    model.requests.clear()
    repo.run(*MODELS)
    assert sorted(request.model for request in model.requests) == ["a", "b"]


def test_a_model_that_nothing_asks_is_named(repo, model):
    ran = one_step(repo, returning(1), [{"equals": 1}], server=model).evalbot("run", "--model", "b")
    assert "`--model` changed nothing" in ran.out


APP = """
    import json, os, urllib.request
    def run(path, body):
        url = os.environ["ANTHROPIC_BASE_URL"] + path
        return urllib.request.urlopen(url, json.dumps(body).encode()).status
"""
CHAT = "/v1/chat/completions", {"model": "mine", "messages": [{"role": "user", "content": "Hi"}]}
SAID = {"role": "user", "parts": [{"text": "Hi"}]}
GEMINI = "/gemini/v1beta/models/mine:generateContent", {"contents": [SAID]}


@pytest.mark.parametrize(
    ("request_", "other", "asked"),
    [
        (CHAT, "openai:cheap", ["cheap", "mine"]),
        (CHAT, "gemini:cheap", ["cheap", "mine"]),
        (GEMINI, "gemini:cheap", ["cheap", "mine"]),
        (CHAT, "anthropic:cheap", ["mine"]),
    ],
)
def test_an_apps_requests_go_to_the_other_model(repo, model, request_, other, asked):
    app = App(repo, "local").uses(model).uses(model, "gemini").uses(model, "anthropic").python(APP)
    inputs = dict(zip(("path", "body"), request_, strict=True))
    app.results({"inputs": inputs}, flags=("--model", other))
    assert sorted(request.model for request in model.requests) == asked
    refusal = "in a format that `anthropic` does not take" in (app.ran.json["error"] or "")
    assert (app.ran.code, refusal) == ((0, False) if asked[1:] else (3, True))


def test_the_csv_has_every_column_and_no_formula(repo, model, tmp_path):
    replies = {"a": '=HYPERLINK("x")', "b": ' \n@SUM(1), "é"'}
    model.respond = lambda request: replies[request.model]
    dataset(repo, model, 1).run(*MODELS, "--csv", tmp_path / "out.csv")
    [row] = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_bytes().decode("utf-8-sig")))
    assert (row["case"], row["trigger.q"], row["b: outcome"]) == ("q0", "q0", "failed")
    assert [row[f"{name}: output"] for name in replies] == [f"'{text}" for text in replies.values()]


def test_view_opens_the_page_of_the_whole_grid(repo, model, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    assert "there is no run yet" in dataset(repo, model).evalbot("view").err
    repo.run(*MODELS)
    repo.evalbot("view")
    page = repo.root / ".evalbot/view.html"
    assert (opened, page.read_text().count('<th class="side">')) == ([page.as_uri()], 2)
    next((repo.root / ".evalbot/runs").glob("*.json")).unlink()
    assert (repo.evalbot("view").code, page.read_text().count('<th class="side">')) == (0, 1)
