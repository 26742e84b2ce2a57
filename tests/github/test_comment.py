"""One comment, whoever writes it and whatever else is on the pull request."""

import pytest

from tests.github.files import BROKEN, HARMLESS
from tests.support.github_events import pull_request
from tests.support.github_server import TOKEN
from tests.support.github_state import ACTIONS, WRITER, Token

MARKED = "<!-- evalbot -->\nAn earlier report"


@pytest.mark.parametrize("may_set_status", [True, False])
@pytest.mark.parametrize("login", [ACTIONS, "shop-ci[bot]", "octocat"])
def test_each_kind_of_token_keeps_one_comment(github, job, login, may_set_status):
    github.tokens[TOKEN] = Token(login, WRITER | ({} if may_set_status else {"statuses": "read"}))
    strangers = [dict(github.add_comment(7, who, MARKED)) for who in ("hubot", "other[bot]", None)]
    strangers.append(dict(github.add_comment(7, login, f"> {MARKED}")))
    job(pull_request(github, BROKEN)).evalbot()
    job(pull_request(github, HARMLESS)).evalbot()
    *others, ours = github.comments
    assert others == strangers
    assert (ours["login"], "Safe to merge" in ours["body"]) == (login, True)


def test_the_comment_is_found_on_a_later_page_within_the_request_budget(github, job):
    for index in range(250):
        github.add_comment(7, "hubot", f"Comment {index}")
    ours = github.add_comment(7, ACTIONS, MARKED)
    job(pull_request(github, BROKEN)).evalbot()
    assert (len(github.comments), "Do not merge" in ours["body"]) == (251, True)
    assert [request.operation for request in github.requests] == [
        # First to learn what blocked the last time, and then to edit it.
        *["repos/create-commit-status", *["issues/list-comments"] * 3] * 2,
        "pulls/get",
        "issues/update-comment",
        "pulls/list-reviews",
        "pulls/create-review",
    ]


@pytest.mark.parametrize("landed", [True, False])
def test_a_502_never_duplicates_the_comment(github, job, landed):
    github.fail("issues/create-comment", 502, landed=landed)
    done = job(pull_request(github, HARMLESS)).evalbot()
    assert (len(github.comments), done.said("warning")) == (1, [])
    assert len(github.requests) <= 10


def test_a_duplicate_from_two_runs_at_once_is_removed(github, job):
    first = github.add_comment(7, ACTIONS, MARKED)
    github.add_comment(7, ACTIONS, MARKED)
    job(pull_request(github, HARMLESS)).evalbot()
    assert github.comments == [first]
    assert "Safe to merge" in first["body"]


def test_a_late_run_leaves_the_newer_heads_comment_and_status(github, job):
    late = pull_request(github, HARMLESS)
    newer = pull_request(github, BROKEN)
    job(newer).evalbot()
    done = job(late).evalbot()
    [comment] = github.comments
    assert "Do not merge" in comment["body"]
    assert (done.code, "Safe to merge" in done.summary) == (0, True)
    assert [github.status(e.head)["state"] for e in (late, newer)] == ["success", "failure"]


def test_the_comment_stays_while_the_head_cannot_be_confirmed(github, job):
    ours = github.add_comment(7, ACTIONS, MARKED)
    github.fail("pulls/get", 502, times=2)
    done = job(pull_request(github, HARMLESS)).evalbot()
    assert (ours["body"], len(done.said("warning"))) == (MARKED, 1)
