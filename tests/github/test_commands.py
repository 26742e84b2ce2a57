"""Who may command, and the commands that commit nothing."""

import math

import pytest

from tests.github.files import BROKEN, HARMLESS, answer_to, asking, report_on, state_of
from tests.support.github_events import close_pull, pull_request
from tests.support.github_server import TOKEN
from tests.support.github_state import COMMITTER, MAINTAINER, Token
from tests.support.repos import settings

ASKED_WHO = ["repos/get-collaborator-permission-level"]


def test_nobody_else_gets_any_work_done(github, origin, command, model):
    origin.commit({"evalbot.yaml": settings(model)})
    pull_request(github, asking("Say hello"))
    github.collaborators |= {"blocked": "none", "shop-ci[bot]": "admin"}
    plain = github.add_issue(MAINTAINER, "A bug")["number"]
    copied = github.add_issue("octocat", "<!-- evalbot:nightly -->")["number"]
    for body, how, requests in (
        ("/eval rerun", {"author": "octocat"}, ASKED_WHO),
        ("/eval rerun", {"author": "blocked"}, ASKED_WHO),
        ("/eval rerun", {"author": "shop-ci[bot]"}, []),
        ("/eval rerun", {"action": "edited"}, []),
        ("/eval rerun", {"number": plain}, []),
        ("/eval rerun", {"number": copied}, ["users/get-authenticated"]),
        ("> /eval rerun", {}, []),
    ):
        done = command(body, **how)
        assert (done.code, done.outputs, github.operations) == (0, {"gate": "skipped"}, requests)
    assert model.requests == []


def test_a_permission_that_cannot_be_read_is_denied(github, command):
    pull_request(github, HARMLESS)
    github.fail("repos/get-collaborator", 502, times=math.inf)
    done = command("/eval rerun")
    assert (done.code, set(github.operations)) == (3, set(ASKED_WHO))
    assert "re-run the job" in done.said("error")[0]


def test_help_a_typo_and_a_closed_pull_request_get_an_answer(github, command):
    pull_request(github, HARMLESS)
    assert "| `/eval repoint EVAL STEP` |" in command("/eval help").answer
    done = command("/eval rerum @everyone")
    assert (done.code, "did you mean `/eval rerun`?" in done.answer) == (2, True)
    assert "> `/eval rerum @everyone`" in done.answer
    close_pull(github, 7, merged=False)
    assert "is closed" in command("/eval rerun").answer
    assert ([r["content"] for r in github.reactions], github.statuses) == (["eyes"] * 3, [])


@pytest.mark.parametrize("login", ["shop-ci[bot]", "hubot"])
def test_rerun_asks_the_model_again_and_turns_the_status_green(
    github, origin, job, command, model, login
):
    github.tokens[TOKEN] = Token(login, COMMITTER)
    origin.commit({"evalbot.yaml": settings(model, automatic=False)})
    model.respond = "goodbye"
    job(pull_request(github, asking("Say hello"))).evalbot()
    assert state_of(github) == "failure"
    model.respond = "hello"
    done = command("/eval rerun")
    assert github.operations[1] == "reactions/create-for-issue-comment"
    assert (done.code, state_of(github)) == (0, "success")
    assert all("Safe to merge" in text for text in (done.answer, report_on(github)))

    asked = len(model.requests)
    assert job(done.event).evalbot().outputs == {"gate": "skipped"}
    assert (answer_to(github, done.event), len(model.requests)) == (done.answer, asked)


def test_compare_answers_with_a_grid_and_leaves_the_status(github, origin, job, command, model):
    origin.commit({"evalbot.yaml": settings(model)})
    model.respond = lambda request: "hello" if request.model == "test" else "@octocat | bye"
    job(pull_request(github, asking("Say hello"))).evalbot()
    statuses = list(github.statuses)
    done = command("/eval compare cheap")
    assert "%` may be noise (+0 \N{MINUS SIGN}1 cases) |" in done.answer
    assert "`✗ @octocat \\| bye`" in done.answer
    assert (done.code, github.statuses) == (0, statuses)
    assert "/eval compare MODEL…" in command("/eval compare").answer


def test_a_selector_cannot_leave_a_failure_out(github, origin, job, command, model):
    origin.commit({"evalbot.yaml": settings(model)})
    model.respond = "hello"
    job(pull_request(github, BROKEN | asking("Say hello"))).evalbot()
    done = command("/eval rerun chat")
    assert ("1 passed" in done.answer, done.code) == (True, 1)
    assert "success" not in {status["state"] for status in github.statuses}
    assert "shop/three" in report_on(github)

    statuses = len(github.statuses)
    assert "The status stays as it is" in command("/eval rerun shop/*").answer
    assert "did you mean `shop/three`" in command("/eval rerun shop/thre").answer
    assert len(github.statuses) == statuses


def test_a_branch_that_conflicts_is_checked_against_its_merge_base(github, origin, command):
    pull_request(github, BROKEN)
    origin.commit(HARMLESS)
    assert command("/eval rerun").code == 1
    assert "could not be merged" in report_on(github)
