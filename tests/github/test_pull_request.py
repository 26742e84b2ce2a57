"""Which versions a pull request compares, and the status that it gets."""

import signal
import subprocess
from functools import partial

import pytest

from evalbot.bot import evaluating, publishing
from tests.github.files import BASE, BROKEN, HARMLESS, UNRELATED, asking, below, workflow
from tests.support.github_events import close_pull, pull_request
from tests.support.github_server import TOKEN
from tests.support.github_state import READER, REPOSITORY, Token
from tests.support.model_server import Say
from tests.support.needs import docker_image
from tests.support.repos import settings


@pytest.mark.parametrize(
    ("files", "code", "state", "words"),
    [
        (HARMLESS, 0, "success", "Safe to merge: 1 eval passed"),
        (BROKEN, 1, "failure", "Do not merge: 1 regression"),
        ({"evals/shop/three.yaml": "stepp: double\n"}, 2, "failure", "nothing was replayed"),
    ],
)
def test_the_comment_status_and_exit_code_agree(github, job, files, code, state, words):
    event = pull_request(github, files)
    done = job(event).evalbot()
    [comment] = github.comments
    status = github.status(event.head)
    assert (done.code, status["state"]) == (code, state)
    assert comment["body"].startswith("<!-- evalbot -->\n")
    assert all(words in text for text in (comment["body"], status["description"], done.summary))
    assert status["target_url"] == f"{github.url}/{REPOSITORY}/actions/runs/4242"
    assert [(s["sha"], s["state"]) for s in github.statuses] == [
        (event.head, "pending"),
        (event.head, state),
    ]


@pytest.mark.parametrize("persisted", [False, True])
def test_the_merge_commit_is_compared_with_its_first_parent(github, origin, job, persisted):
    pull_request(github, UNRELATED)
    main = origin.commit({"evals/shop/four.yaml": "step: double\ninputs: {n: 4}\nexpect: [min: 9]"})
    event = pull_request(github, HARMLESS)
    started = job(event, persist_credentials=persisted)
    assert started.checkout.git("rev-list", "--count", "--all") == "1"
    report = started.evalbot().report
    assert (report["base"], report["head"]) == (main, event.sha)
    assert [e["verdict"] for e in report["evals"]] == ["already_failing", "passed"]
    assert f"`{event.head[:7]}` against `{main[:7]}`" in github.comments[0]["body"]


@pytest.mark.parametrize("sha", ["the head", "gone", "unset"])
def test_without_a_merge_commit_the_merge_base_is_used(github, origin, job, sha):
    fork_point = origin.git("rev-parse", "main")
    pull_request(github, BROKEN)
    origin.commit(UNRELATED)
    event = pull_request(github, {})
    event.sha = event.head
    done = job(event).evalbot(GITHUB_SHA={"the head": event.head, "gone": "1" * 40}.get(sha))
    assert (done.code, done.report["base"], done.report["head"]) == (1, fork_point, event.head)
    assert "merge base" in done.report["warnings"][0]


def test_the_working_tree_is_neither_read_nor_written(github, origin, job, model):
    origin.commit({"evalbot.yaml": settings(model)})
    started = job(pull_request(github, BROKEN | asking("Say hello")))
    started.checkout.write(HARMLESS)
    config = started.checkout.read(".git/config")
    done = started.evalbot()
    assert done.report["evals"][-1]["verdict"] == "regression"
    assert started.checkout.git("status", "--porcelain", "--ignored") == "M workflows/shop.yaml"
    assert started.checkout.read(".git/config") == config
    assert list(started.temp.glob("evalbot-cache/cache/*.json"))


def test_replies_committed_to_the_pull_request_are_not_believed(github, origin, job, model):
    origin.commit({"evalbot.yaml": settings(model)})
    started = job(pull_request(github, asking("Say hello")))
    model.respond = "hello"
    assert started.checkout.run("chat").code == 0
    assert list(started.checkout.root.glob(".evalbot/cache/*.json"))
    model.respond = "goodbye"
    assert started.evalbot().code == 1


def test_a_deleted_prompt_file_is_named_in_the_comment(github, origin, job):
    step = {"kind": "llm", "prompt_file": "prompts/notify.md"}
    files = {"workflows/chat.yaml": {"steps": {"notify": step}}, "prompts/notify.md": "Hello"}
    origin.commit(files | {"evalbot.yaml": settings(models={"default": "openai:gpt-6-luna"})})
    assert job(pull_request(github, {"prompts/notify.md": None})).evalbot().code == 2
    assert "`prompts/notify.md` does not exist" in github.comments[0]["body"]


@pytest.mark.parametrize("merged", [False, True])
def test_a_closed_pull_request_needs_no_check(github, job, merged):
    pull_request(github, BROKEN)
    done = job(close_pull(github, 7, merged=merged)).evalbot()
    assert (done.code, done.outputs, github.requests) == (0, {"gate": "skipped"}, [])


def keyed(model):
    files = settings(model)
    files["models"]["default"]["api_key_env"] = "SHOP_KEY"
    return {"evalbot.yaml": files}


@pytest.mark.parametrize(
    ("who", "state", "in_status", "in_comment"),
    [
        ({}, "error", "set SHOP_KEY", "Add `SHOP_KEY` to the repository's Actions secrets"),
        ({"author": "dependabot[bot]"}, "pending", "Dependabot secrets", "Dependabot secrets"),
        ({"file": "pull_request.opened.fork"}, "pending", "maintainer", "from a fork"),
    ],
)
def test_a_missing_key_says_what_is_needed(
    github, origin, job, model, who, state, in_status, in_comment
):
    origin.commit(keyed(model))
    event = pull_request(github, asking("Say hello"), **who)
    assert job(event).evalbot().code == 3
    status, body = github.status(event.head), github.comments[0]["body"]
    assert status["state"] == state
    assert in_status in status["description"]
    assert "SHOP_KEY" in status["description"]
    assert in_comment in body
    assert ("under `env`" in body) == (not who)


def test_a_judge_waits_for_its_key_too(github, origin, job, model):
    origin.commit(keyed(model))
    judged = {"step": "double", "inputs": {"n": 1}, "expect": [{"judge": "Is even"}]}
    event = pull_request(github, {"evals/shop/even.yaml": judged}, author="dependabot[bot]")
    job(event).evalbot(EVALBOT_IMAGE=docker_image())
    assert github.status(event.head)["state"] == "pending"


def test_another_error_that_names_the_key_does_not_wait_for_it(github, origin, job, model):
    origin.commit(keyed(model))
    erring = {"step": "double", "inputs": {"n": 1}, "expect": [{"python": "return SHOP_KEY"}]}
    files = asking("Say hello") | {"evals/shop/erring.yaml": erring}
    event = pull_request(github, files, author="dependabot[bot]")
    assert job(event).evalbot(EVALBOT_IMAGE=docker_image()).code == 3
    assert github.status(event.head)["state"] == "error"


def test_a_failure_does_not_wait_for_a_key(github, origin, job, model):
    origin.commit(keyed(model))
    event = pull_request(github, asking("Say hello") | BROKEN, author="dependabot[bot]")
    assert job(event).evalbot(EVALBOT_IMAGE=docker_image()).code == 1
    assert github.status(event.head)["state"] == "failure"


@pytest.mark.parametrize("deleted", [False, True])
def test_a_forks_code_runs_in_docker_or_not_at_all(github, job, tmp_path, deleted):
    github.tokens[TOKEN] = Token(permissions=READER)
    event = pull_request(github, HARMLESS, file="pull_request.opened.fork")
    if deleted:
        event.payload["pull_request"]["head"]["repo"] = None
    done = job(event).evalbot(DOCKER_HOST=f"unix://{tmp_path}/none")
    assert done.code == 3
    assert "a fork's code needs Docker" in done.summary
    assert [("read-only token" in warning) for warning in done.said("warning")] == [True]


def test_named_folders_each_keep_a_comment_and_a_status(github, origin, job):
    origin.commit(below("a", BASE) | below("b", BASE))
    event = pull_request(github, below("a", BROKEN) | below("b", HARMLESS))
    started = job(event)
    for folder in ("a", "b", ".") * 2:
        started.evalbot(folder, EVALBOT_NAME=folder.strip("."))
    assert [comment["body"].splitlines()[:2] for comment in github.comments] == [
        ["<!-- evalbot:a -->", "### ❌ `a`: Do not merge: 1 regression"],
        ["<!-- evalbot:b -->", "### ✅ `b`: Safe to merge: 1 eval passed"],
    ]
    states = [github.status(event.head, f"evalbot{n}")["state"] for n in ("/a", "/b", "")]
    assert states == ["failure", "success", "success"]


def test_a_folder_without_evalbots_files_is_no_pass(github, origin, job):
    origin.commit(dict.fromkeys(BASE) | below("app", BASE))
    event = pull_request(github, below("app", BROKEN))
    assert job(event).evalbot().code == 3
    assert "set working-directory" in github.status(event.head)["description"]


def test_a_base_that_cannot_be_fetched_is_an_error_with_its_remedy(github, job):
    event = pull_request(github, HARMLESS)
    started = job(event)
    del github.tokens[TOKEN].permissions["contents"]
    done = started.evalbot()
    assert (done.code, github.status(event.head)["state"]) == (3, "error")
    assert "contents: read" in done.report["error"]
    assert "Not tested" in github.comments[0]["body"]


@pytest.mark.parametrize(("module", "name"), [(evaluating, "check"), (publishing, "junit")])
def test_a_bug_turns_an_earlier_green_status_into_an_error(github, job, monkeypatch, module, name):
    event = pull_request(github, HARMLESS)
    assert job(event).evalbot().code == 0

    def crash(*_):
        raise KeyError(TOKEN)

    monkeypatch.setattr(module, name, crash)
    done = job(event).evalbot()
    assert (done.code, done.outputs["gate"]) == (3, "error")
    assert github.status(event.head)["state"] == "error"
    assert "KeyError: '[redacted]'" in done.log


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_cancelled_job_leaves_no_pending_status(github, origin, job, model, number):
    origin.commit({"evalbot.yaml": settings(model)})
    model.respond = Say("hello", delay=60)
    event = pull_request(github, asking("Say hello"))
    # A shell starts its background jobs with SIGINT ignored, and the runner does not.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with job(event).spawn_evalbot(stdout=subprocess.DEVNULL, preexec_fn=heed) as process:
        model.wait_for_requests(1)
        assert github.status(event.head)["state"] == "pending"
        process.send_signal(number)
    assert process.returncode == 128 + number
    status = github.status(event.head)
    assert (status["state"], "cancelled" in status["description"]) == ("error", True)


def test_a_description_fits_githubs_limits(github, origin, job):
    folder = "🛒" + "long" * 50
    origin.commit({f"{folder}/notes.txt": "none"})
    event = pull_request(github, workflow("return 6"))
    started = job(event)
    started.checkout.write({f"{folder}/evalbot.yaml": "{}"})
    assert started.evalbot(folder).said("warning") == []
    assert len(github.status(event.head)["description"]) == 140
