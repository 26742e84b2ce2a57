"""The log, annotations, summary and outputs, and what must never be in them."""

import json
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from evalbot.forges.actions.runner import ActionsRunner
from evalbot.forges.credentials import basic_credentials, fetch_environ
from tests.github.files import BASE, BROKEN, HARMLESS, asking, below, workflow
from tests.support.github_events import pull_request
from tests.support.github_server import TOKEN
from tests.support.repos import GIT_ENVIRON, settings


def test_outputs_give_the_gate_counts_and_files(github, job):
    started = job(pull_request(github, BROKEN))
    done = started.evalbot()
    counts = [done.outputs[name] for name in ("gate", "passed", "failed", "errors", "skipped")]
    files = {name: Path(done.outputs[name]) for name in ("json", "markdown", "junit")}
    assert counts == ["failed", "0", "1", "0", "0"]
    assert all(path.is_relative_to(started.temp) for path in files.values())
    assert done.report["evals"][0]["verdict"] == "regression"
    assert files["markdown"].read_text() == github.comments[0]["body"]
    assert ElementTree.parse(files["junit"]).getroot().get("failures") == "1"


def test_the_runners_optional_variables_may_be_absent(github, job, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    started = job(pull_request(github, BROKEN))
    absent = "RUNNER_TEMP", "GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT", "GITHUB_RUN_ID"
    done = started.evalbot(**dict.fromkeys(absent))
    assert (done.code, len(github.comments), github.statuses[-1]["state"]) == (1, 1, "failure")
    assert started.checkout.git("status", "--porcelain", "--ignored") == ""


def test_a_summary_that_cannot_be_written_is_a_warning(github, job, tmp_path):
    done = job(pull_request(github, HARMLESS)).evalbot(GITHUB_STEP_SUMMARY=str(tmp_path))
    assert (done.code, len(github.comments)) == (0, 1)
    assert "GITHUB_STEP_SUMMARY: cannot write" in done.said("warning")[0]


@pytest.mark.parametrize(
    ("files", "line", "words"),
    [
        (BROKEN, "4", "- expected: 6\n+ actual:   9"),
        ({"evals/shop/three.yaml": "step: double\nexpect: [equals: 6]\ninputz: {}"}, "3", "inputs"),
    ],
)
def test_an_annotation_is_placed_from_the_top_of_the_repository(
    github, origin, job, files, line, words
):
    folder = "apps/a,b: 100%25"
    origin.commit(below(folder, BASE))
    [annotation] = job(pull_request(github, below(folder, files))).evalbot(folder).commands
    assert annotation.name == "error"
    assert annotation.properties["file"] == f"{folder}/evals/shop/three.yaml"
    assert annotation.properties["line"] == line
    assert words in annotation.message


def test_a_large_report_keeps_within_every_limit_worst_first(github, origin, job):
    def evals(prefix, checks):
        spec = {"step": "double", "inputs": {"n": 3}, "expect": checks}
        return {f"evals/shop/{prefix}{index}.yaml": spec for index in range(12)}

    origin.commit(evals("already", [{"equals": 0}]) | evals("broken", [{"equals": 6}] * 90))
    started = job(pull_request(github, workflow("return str(inputs['n']) + '😀' * 5000")))
    github.fail("repos/create-commit-status", 403, times=2)
    done = started.evalbot()
    titles = [command.properties["title"].rpartition(": ")[2] for command in done.commands]
    assert titles == ["regression"] * 10 + ["already failing"] * 8 + ["evalbot"]
    assert max(len(c.message.encode("utf-16-le")) // 2 for c in done.commands) <= 4096
    assert len(done.summary) > len(github.comments[0]["body"])


def test_a_summary_is_never_made_too_large_by_what_follows_the_report(tmp_path):
    runner = ActionsRunner({"GITHUB_STEP_SUMMARY": str(tmp_path / "summary")})
    for text in ("é" * 400_000, "é" * 200_000, "The tracking issue"):
        runner.summarise(text)
    assert (tmp_path / "summary").read_text() == "é" * 400_000 + "The tracking issue"


def test_a_dataset_takes_one_annotation(github, origin, job):
    cases = [{"case_id": f"n{n}", "inputs": {"n": n}, "expected": 2 * n} for n in range(15)]
    spec = {"step": "double", "cases": cases, "expect": [{"equals": {"$from": "expected"}}]}
    origin.commit({"evals/shop/many.yaml": spec})
    done = job(pull_request(github, BROKEN)).evalbot()
    titles = [command.properties["title"] for command in done.commands]
    assert titles == ["shop/many (n1): regression", "shop/three: regression"]


def test_a_models_words_are_never_commands(github, origin, job, model):
    origin.commit({"evalbot.yaml": settings(model)})
    model.respond = "@everyone\n  ::error::one\r::warning::two ##[error]three %0A::notice::four\0"
    code = f"print({model.respond!r})\nraise ValueError({model.respond!r} + str(inputs['n']))"
    done = job(pull_request(github, asking("Say hello") | workflow(code))).evalbot()
    assert [(c.name, c.properties["file"]) for c in done.commands] == [
        ("error", "evals/shop/three.yaml"),
        ("error", "evals/chat/hello.yaml"),
    ]
    assert "%0A::notice::four" in done.commands[1].message, done.commands
    assert "three" in done.log


def test_the_token_is_in_no_output(github, origin, job, model):
    origin.commit({"evalbot.yaml": settings(model)})
    model.respond = f"{TOKEN} {basic_credentials(TOKEN)}"
    github.fail("repos/create-commit-status", 401, f"Bad credentials: {TOKEN}", times=2)
    done = job(pull_request(github, asking("Say hello"))).evalbot()
    files = [Path(done.outputs[name]).read_text() for name in ("json", "markdown", "junit")]
    for text in (done.log, done.summary, json.dumps(github.comments), *files):
        assert "[redacted] [redacted]" in text
        assert TOKEN not in text


def test_the_settings_cannot_send_the_token_to_a_model(github, job, model):
    changed = settings(model)
    changed["models"]["default"]["api_key_env"] = "GITHUB_TOKEN"
    done = job(pull_request(github, {"evalbot.yaml": changed} | asking("Say hello"))).evalbot()
    assert (done.code, model.requests) == (3, [])


def test_git_sends_the_token_to_the_server_alone_and_keeps_the_jobs_settings(repo):
    own = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.b", "GIT_CONFIG_VALUE_0": "kept"}
    environ = GIT_ENVIRON | own | fetch_environ("https://git.example.com", TOKEN, own)

    def config(*arguments):
        command = ["git", "config", *arguments]
        return subprocess.run(command, cwd=repo.root, env=environ, capture_output=True).stdout

    def header_for(url):
        return config("--get-urlmatch", "http.extraheader", url).decode()

    assert basic_credentials(TOKEN) in header_for("https://git.example.com/a/b")
    assert header_for("https://git.example.com.example.org/a/b") == ""
    assert config("a.b") == b"kept\n"
