"""The night's evals, its history and its tracking issue."""

import asyncio
import re
from pathlib import Path

import pytest

from evalbot.bot.nightly import history
from tests.github.files import BASE, BROKEN, asking, below, workflow
from tests.github.nights import NIGHTLY, Nights
from tests.support.github_events import commit_on, pull_request, sample
from tests.support.github_server import TOKEN
from tests.support.github_state import ACTIONS, Token
from tests.support.model_server import Fail
from tests.support.repos import settings
from tests.support.runner import Job

MARKER = "<!-- evalbot:nightly -->"


@pytest.fixture
def night(github, job):
    return Nights(github, job)


@pytest.fixture
def chat(origin, model):
    origin.commit({"evalbot.yaml": settings(model)} | asking("Say hello"))
    model.respond = "hello"


@pytest.mark.usefixtures("chat")
def test_drift_opens_one_issue_that_outlasts_an_outage_and_closes_when_mended(
    github, origin, night, model
):
    assert (night().code, github.issues) == (0, {})

    model.respond = "a private goodbye"
    assert (night().code, night.issue["state"]) == (1, "open")
    body = night.issue["body"]
    assert night.issue["title"] == "evalbot nightly: 1 new failure, 1 open decision"
    assert body.startswith(MARKER)
    assert "0 of 4 samples passed" in body
    assert "`/eval ignore chat/hello`" in body
    assert "| `chat/hello` | ✅ ❌ |" in body

    model.respond = Fail(401)
    assert (night().code, night.issue["state"]) == (3, "open")
    assert "1 not evaluated" in night.issue["title"]

    model.respond = "a private goodbye"
    assert (night().code, "New failures" in night.issue["body"]) == (1, False)
    assert "1 still failing" in night.issue["title"]
    assert len({entry["failing"]["chat/hello"] for entry in night.stored()[1:]}) == 1

    model.respond = "hello"
    assert (night().code, night.issue["state"]) == (0, "closed")
    origin.commit(BROKEN)
    assert (night().code, night.issue["state"]) == (1, "open")

    assert [entry["totals"]["failed"] for entry in night.stored()] == [0, 1, 0, 1, 0, 1]
    assert "private" not in origin.git("log", "--patch", "evalbot/data")
    assert github.tip("main") not in origin.git("rev-list", "evalbot/data")


@pytest.mark.usefixtures("chat")
def test_one_bad_sample_is_flaky_and_opens_nothing(github, night, model):
    model.respond = ["goodbye", "hello"]
    assert (night().code, github.issues) == (0, {})
    counts = night.stored()[0]["evals"]["chat/hello"]
    # The samples that showed it to be flaky are no part of the night's rate.
    assert (counts["flaky"], counts["samples"]) == (1, {"passed": 0, "taken": 1})


@pytest.mark.usefixtures("chat")
def test_a_night_that_runs_out_of_time_still_reports(night, model):
    async def never(_):
        await asyncio.sleep(600)

    model.respond = never
    done = night(EVALBOT_MINUTES="0.005")
    assert (done.code, done.outputs["gate"], night.issue["state"]) == (3, "error", "open")
    assert "`EVALBOT_MINUTES`" in night.issue["body"]
    assert night(EVALBOT_MINUTES="soon").code == 2


def test_invalid_files_are_no_pass_and_forget_no_failure(origin, night):
    origin.commit(BROKEN)
    night()
    origin.commit({"evals/shop/bad.yaml": "stepp: double"})
    assert (night().code, night.issue["state"]) == (2, "open")
    assert "`evals/shop/bad.yaml:1`" in night.issue["body"]
    assert list(night.stored()[-1]["failing"]) == ["shop/three"]


def test_each_open_decision_names_its_commands_and_text_stays_text(origin, night):
    loud = "@everyone </details> ``` | ![x](http://x.test) #1"
    origin.commit(
        workflow(f"raise ValueError({loud!r})")
        | {
            "evals/shop/@all one.yaml": {"step": "gone", "expect": [{"equals": 1}]},
            "evals/shop/new.yaml": {"step": "double", "draft": True, "expect": [{"equals": 1}]},
        }
    )
    night()
    body = night.issue["body"]
    for typed in ("repoint 'shop/@all one' STEP", "accept shop/new", "fix --pr"):
        assert f"`/eval {typed}`" in body
    assert "@everyone" in body
    outside_code = re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", "", body, flags=re.S)
    assert not re.search(r"@|</details>|!\[|#1", outside_code)


def test_an_issue_too_long_for_github_is_cut_to_fit(origin, night):
    broken = {"step": "gone" * 200, "expect": [{"equals": 1}]}
    origin.commit({f"evals/shop/{'long' * 40}-{n}.yaml": broken for n in range(120)})
    night()
    assert "120 open decisions" in night.issue["title"]
    assert "more." in night.issue["body"]


@pytest.mark.parametrize("login", [ACTIONS, "evals[bot]", "monalisa"])
def test_the_issue_is_found_again_among_many_and_a_copy_is_left_alone(github, origin, night, login):
    github.tokens[TOKEN] = Token(login, NIGHTLY)
    origin.commit(BROKEN)
    night()
    ours = night.issue
    copies = [github.add_issue("octocat", MARKER) for _ in range(101)]
    night()
    assert (len(github.issues), "still failing" in ours["title"]) == (102, True)
    assert {copy["body"] for copy in copies} == {MARKER}


def test_two_jobs_at_once_both_land_and_leave_one_open_issue(github, origin, night, tmp_path):
    origin.commit(BROKEN)

    def another(run):
        other = Job(tmp_path / run, github, sample("schedule", github.tip("main")))
        other.variables["GITHUB_RUN_ID"] = run
        return lambda: other.spawn_evalbot().wait()

    github.before("git/create-ref", another("1"))
    assert night(run=2).said("warning") == []
    assert sorted(entry["job"] for entry in night.stored()) == ["1", "2"]

    github.issues.clear()
    github.before("issues/create", lambda: github.add_issue(ACTIONS, MARKER))
    night(run=3)
    assert [issue["state"] for issue in github.issues.values()] == ["open", "closed"]


def test_an_old_job_that_is_run_again_leaves_the_issue_to_the_newer_night(origin, night):
    old = origin.git("rev-parse", "main")
    origin.commit(BROKEN)
    night(run=9)
    assert night(run=8, GITHUB_SHA=old).code == 0
    assert (night.issue["state"], len(night.stored())) == ("open", 1)


@pytest.mark.parametrize(
    ("operation", "status", "remedy"),
    [
        ("git/create", 403, "`contents: write`"),
        ("git/create-ref", 422, "A rule may protect the branch"),
        ("git/get-ref", 502, "re-run the job"),
        ("issues/list", 404, "`issues: write`"),
        ("issues/list", 410, "Turn on Issues"),
        ("issues/list", 429, "rate limit"),
    ],
)
def test_a_refusal_names_its_remedy_and_is_never_green(github, night, operation, status, remedy):
    github.fail(operation, status, times=9, headers={"retry-after": "600"} if status == 429 else {})
    done = night()
    assert (done.code, done.outputs["gate"], done.outputs["passed"]) == (3, "error", "1")
    assert remedy in done.said("warning")[0]
    assert operation.startswith("issues") or remedy in night.issue["body"]


def test_an_issue_that_got_a_502_and_landed_is_not_made_twice(github, origin, night):
    origin.commit(BROKEN)
    github.fail("issues/create", 502, landed=True)
    assert (night().said("warning"), night.issue["state"]) == ([], "open")


def test_the_first_format_is_read_and_a_newer_one_is_never_overwritten(
    github, origin, night, monkeypatch
):
    folder = Path(__file__).parents[1] / "formats/samples/history"
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.json")}
    commit_on(origin, history.BRANCH, files)
    origin.commit(BROKEN)
    night(run=100)
    assert "`shop/three` since 2026-12-" in night.issue["body"]
    assert night.stored("memory")[0]["batches"]["smoke"]["count"] == 1

    monkeypatch.setattr(history, "ENTRIES_KEPT", 2)
    night(run=101)
    assert [entry["job"] for entry in night.stored()] == ["100", "101"]

    newer = commit_on(origin, history.BRANCH, {"memory.json": {"format": 2}})
    assert "Upgrade evalbot" in night(run=102).said("warning")[0]
    assert github.tip(history.BRANCH) == newer


def test_each_folder_has_its_own_issue_and_history(github, origin, night):
    origin.commit(BROKEN | below("app", BASE | BROKEN))
    night()
    for _ in range(2):
        night.start().evalbot("app", EVALBOT_NAME="app")
    titles = [issue["title"].partition(":")[0] for issue in github.issues.values()]
    assert titles == ["evalbot nightly", "evalbot nightly (app)"]
    assert (len(night.stored()), len(night.stored("app/nights"))) == (1, 1)


@pytest.mark.usefixtures("chat")
def test_only_a_whole_run_of_the_default_branch_by_hand_is_a_night(github, origin, night, model):
    earlier = github.tip("main")
    origin.git("tag", "v1", commit_on(origin, "topic", BROKEN))
    origin.commit()
    done = night.dispatch(selector="chat/hello", repeat="3")
    assert (done.code, done.outputs["passed"], len(model.requests)) == (0, "1", 3)
    ways = ({"ref": "topic"}, {"ref": "v1"}, {"on": "topic"}, {"ref": earlier})
    assert [night.dispatch(**way).code for way in ways] == [1, 1, 1, 0]
    assert github.requests == []

    assert night.dispatch(selector="", ref="main", repeat="").code == 0
    assert len(night.stored()) == 1


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"repeat": "0"}, "whole number"),
        ({"selector": "'shop"}, "quotation mark"),
        ({"selector": "shoop"}, "no eval matches"),
        ({"ref": "nowhere"}, "not a branch"),
        ({"ref": "refs/pull/7/merge"}, "/eval rerun"),
    ],
)
def test_a_wrong_input_or_a_pull_requests_commit_runs_nothing(github, night, inputs, words):
    pull_request(github, BROKEN, file="pull_request.opened.fork")
    done = night.dispatch(**inputs)
    assert (done.outputs["gate"], done.outputs.get("failed", "0")) == ("error", "0")
    assert words in done.said("error")[0]
