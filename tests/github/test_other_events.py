"""Events without a pull request, and jobs that were started wrongly."""

import shutil

import pytest

from tests.github.files import BROKEN, HARMLESS, UNRELATED
from tests.support.github_events import ZERO, commit_on, merge_group, pull_request, push

PUSH = "evalbot (push)"


@pytest.mark.parametrize(
    ("files", "code", "state"), [(HARMLESS, 0, "success"), (BROKEN, 1, "failure")]
)
def test_a_merge_group_gets_the_status_and_no_comment(github, job, files, code, state):
    event = merge_group(github, files)
    assert job(event).evalbot().code == code
    assert (github.status(event.sha)["state"], github.comments) == (state, [])


@pytest.mark.parametrize(("first_has_merged", "state"), [(False, "failure"), (True, "success")])
def test_an_entry_of_a_merge_queue_answers_for_those_before_it(
    github, origin, job, first_has_merged, state
):
    first = merge_group(github, BROKEN)
    second = merge_group(github, UNRELATED, number=8, after=first)
    if first_has_merged:
        origin.git("merge", first.sha)
    done = job(second).evalbot()
    assert (github.status(second.sha)["state"], done.report["base"]) == (state, github.tip("main"))


def test_a_merged_entry_that_is_run_again_stays_red(origin, github, job):
    event = merge_group(github, BROKEN)
    origin.git("merge", event.sha)
    assert job(event).evalbot().code == 1


def test_a_workspace_of_another_owner_is_read(github, job, tmp_path):
    (config := tmp_path / "gitconfig").touch()
    done = job(pull_request(github, BROKEN)).evalbot(
        GIT_TEST_ASSUME_DIFFERENT_OWNER="1", GIT_CONFIG_GLOBAL=str(config)
    )
    assert (done.code, config.read_text()) == (1, "")


def test_a_push_checks_its_whole_range(github, origin, job):
    before = origin.git("rev-parse", "main")
    origin.commit(BROKEN)
    after = origin.commit(UNRELATED)
    done = job(push("main", before, after)).evalbot()
    assert (done.code, done.report["base"], github.comments) == (1, before, [])
    assert github.status(after, PUSH)["state"] == "failure"


def test_a_harmless_push_leaves_its_pull_request_red(github, job):
    before = pull_request(github, BROKEN).head
    event = pull_request(github, UNRELATED)
    assert job(event).evalbot().code == 1
    assert job(push("pull-7", before, event.head)).evalbot().code == 0
    assert github.status(event.head)["state"] == "failure"


@pytest.mark.parametrize("before", [ZERO, "1" * 40], ids=["new", "forced"])
def test_a_branch_without_a_before_is_compared_with_the_default_branch(origin, job, before):
    fork_point = origin.git("rev-parse", "main")
    commit_on(origin, "topic", BROKEN)
    after = commit_on(origin, "topic", UNRELATED)
    origin.commit(HARMLESS)
    done = job(push("topic", before, after)).evalbot()
    assert (done.code, done.report["base"]) == (1, fork_point)
    assert ("could not be fetched" in done.summary) == (before != ZERO)


@pytest.mark.parametrize("before", [ZERO, "1" * 40], ids=["first", "forced"])
def test_the_default_branch_without_a_before_replays_everything(origin, job, before):
    done = job(push("main", before, origin.commit(BROKEN))).evalbot()
    assert (done.code, done.report["base"]) == (1, None)


def test_a_branch_with_a_history_of_its_own_replays_everything(origin, job):
    orphan = origin.git("commit-tree", "main^{tree}", "-m", "Start afresh")
    origin.git("branch", "fresh", orphan)
    done = job(push("fresh", ZERO, orphan)).evalbot()
    assert (done.code, done.report["base"], done.outputs["passed"]) == (0, None, "1")


def test_an_annotated_tags_status_goes_on_its_commit(github, origin, job):
    origin.git("tag", "--annotate", "v1", "-m", "First")
    event = push("", ZERO, origin.git("rev-parse", "v1"))
    event.payload["ref"], event.sha = "refs/tags/v1", origin.git("rev-parse", "main")
    assert job(event).evalbot().code == 0
    assert github.status(event.sha, PUSH)["state"] == "success"


def test_a_deleted_branch_needs_no_check(github, origin, job):
    main = origin.git("rev-parse", "main")
    event = push("topic", main, ZERO)
    event.sha = main
    done = job(event).evalbot()
    assert (done.code, done.outputs, github.requests) == (0, {"gate": "skipped"}, [])


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"GITHUB_EVENT_NAME": "pull_request_target"}, "refuses `pull_request_target`"),
        ({"GITHUB_EVENT_NAME": "release"}, "Nothing was tested"),
        ({"GITHUB_EVENT_NAME": None}, "GITHUB_EVENT_NAME is not set"),
        ({"GITHUB_EVENT_NAME": "merge_group"}, "`merge_group` is missing"),
        ({"GITHUB_EVENT_PATH": None}, "GITHUB_EVENT_PATH is not set"),
        ({"GITHUB_EVENT_PATH": "missing.json"}, "cannot read missing.json"),
        ({"GITHUB_EVENT_PATH": "evals/shop/three.yaml"}, "Invalid JSON"),
        ({"GITHUB_REPOSITORY": None}, "GITHUB_REPOSITORY is not set"),
        ({"EVALBOT_NAME": "a --> b"}, "The `name` input"),
    ],
)
def test_a_job_that_was_started_wrongly_is_no_pass(github, job, variables, words):
    done = job(pull_request(github, HARMLESS)).evalbot(**variables)
    [error] = done.said("error")
    assert (done.code, done.outputs, github.requests) == (2, {"gate": "error"}, [])
    assert words in error


def test_a_job_without_a_checkout_is_told_so(github, job):
    event = pull_request(github, HARMLESS)
    started = job(event)
    shutil.rmtree(started.checkout.root / ".git")
    assert started.evalbot().code == 3
    assert "actions/checkout" in github.status(event.head)["description"]
