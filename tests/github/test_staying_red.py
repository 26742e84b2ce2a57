"""No way through the bot turns a true red status green."""

import itertools

import pytest

from tests.github.files import BASE, BROKEN, HARMLESS, UNRELATED, state_of, workflow
from tests.support.github_events import ZERO, close_pull, commit_on, pull_request, push
from tests.support.histories import behind_a_merge
from tests.support.model_server import Fail
from tests.support.repos import settings

LATER_EVAL = {"evals/shop/four.yaml": "step: double\ninputs: {n: 4}\nexpect: [equals: 8]"}
ONLY_FOR_THREE = workflow("return 6")


def test_a_rerun_in_a_shallow_clone_finds_the_true_merge_base(github, origin, job, command):
    behind_a_merge(origin, BROKEN, BASE, BROKEN, "pull-7")
    assert job(pull_request(github, {})).evalbot().code == 1
    assert (command("/eval rerun").code, state_of(github)) == (1, "failure")


def test_so_does_a_push_of_a_new_branch(github, origin, job):
    fork_point = behind_a_merge(origin, BROKEN, BASE, BROKEN)
    done = job(push("topic", ZERO, github.tip("topic"))).evalbot()
    assert (done.code, done.report["base"]) == (1, fork_point)


@pytest.fixture
def outdated(github, origin, job, command):
    """The event of a job that passed, for a commit that has since failed on a newer base."""
    event = pull_request(github, ONLY_FOR_THREE)
    assert job(event).evalbot().code == 0
    origin.commit(LATER_EVAL)
    command("/eval rerun")
    assert state_of(github) == "failure"
    return event


def test_an_old_job_that_is_run_again_leaves_a_later_failure(github, job, outdated):
    done = job(outdated).evalbot(GITHUB_RUN_ATTEMPT="2")
    assert (done.code, state_of(github)) == (2, "failure")
    assert "/eval rerun" in done.said("error")[0]


def test_so_does_the_job_that_merges_its_shards(github, job, outdated, tmp_path):
    started = job(outdated)
    assert started.evalbot(EVALBOT_SHARD="1/1", GITHUB_RUN_ATTEMPT="2").code == 0
    reports = started.download("evalbot-*--shard-*", tmp_path / "shards")
    done = started.evalbot(EVALBOT_MERGE=reports, GITHUB_RUN_ATTEMPT="2")
    assert (done.code, state_of(github)) == (2, "failure")


def test_a_job_that_failed_can_be_run_again(github, job):
    event = pull_request(github, BROKEN)
    assert [job(event).evalbot(GITHUB_RUN_ATTEMPT=n).code for n in "12"] == [1, 1]


@pytest.mark.parametrize("typed", ["/eval rerun", "/eval fix"])
def test_a_command_that_cannot_merge_leaves_the_failure_of_the_merge(
    github, origin, command, outdated, typed
):
    origin.commit(HARMLESS)
    done = command(typed)
    assert ("cannot be merged here" in done.answer, state_of(github)) == (True, "failure")


def test_rerunning_the_evals_that_pass_leaves_the_failure(github, command, outdated):
    command("/eval rerun shop/three")
    assert state_of(github) == "failure"


def test_a_second_pull_request_with_the_same_head_leaves_the_failure(github, origin, job, command):
    origin.git("branch", "staging", pull_request(github, BROKEN).head)
    assert job(pull_request(github, UNRELATED)).evalbot().code == 1
    commit_on(origin, "staging", {"notes.txt": "It has the regression already."})
    github.add_pull("pull-7", "octocat", number=8, base="staging")
    command("/eval rerun", number=8)
    status = github.status(github.head(7))
    assert (status["state"], "not for #7" in status["description"]) == ("failure", True)

    close_pull(github, 7, merged=False)
    command("/eval rerun", number=8)
    assert state_of(github, 8) == "success"


def asking(prompt):
    return {"workflows/chat.yaml": {"steps": {"s": {"kind": "llm", "prompt": prompt}}}}


def on_the_head(model, *replies):
    turns = itertools.cycle(replies)
    model.respond = lambda request: "yes" if request.prompt == "old" else next(turns)
    model.requests.clear()


@pytest.fixture
def unlucky(github, origin, job, model):
    """A pull request that is red for a model's replies."""
    checked = {"step": "s", "expect": [{"path": "text", "equals": "yes"}]}
    files = {"evalbot.yaml": settings(model, automatic=False), "evals/chat/e.yaml": checked}
    origin.commit(files | asking("old"))
    on_the_head(model, "no")
    assert job(pull_request(github, asking("new"))).evalbot().code == 1


@pytest.mark.usefixtures("unlucky")
@pytest.mark.parametrize("typed", ["/eval rerun", "/eval rerun chat/e"])
def test_a_lucky_first_sample_does_not_clear_a_regression(github, model, command, typed):
    on_the_head(model, "yes", "yes", "no")
    assert command(typed).report["evals"][0]["verdict"] == "regression"
    assert state_of(github) == "failure"


@pytest.mark.usefixtures("unlucky")
def test_nor_does_it_after_an_outage_and_a_push(github, job, model, command):
    on_the_head(model, Fail(401))
    assert command("/eval rerun").code == 3
    on_the_head(model, "yes", "no")
    assert job(pull_request(github, asking("newer"))).evalbot().code == 1


@pytest.mark.usefixtures("unlucky")
def test_a_mended_prompt_is_cleared_by_seven_passes_once(github, job, model):
    for prompt, samples in (("mended", 7), ("polished", 4)):
        on_the_head(model, "yes")
        assert job(pull_request(github, asking(prompt))).evalbot().code == 0
        assert len(model.requests) == samples


@pytest.mark.usefixtures("unlucky")
def test_so_is_noise_that_both_sides_have(github, model, command):
    turns = {prompt: itertools.cycle(["yes", "yes", "no"]) for prompt in ("old", "new")}
    model.respond = lambda request: next(turns[request.prompt])
    assert (command("/eval rerun").code, state_of(github)) == (0, "success")
