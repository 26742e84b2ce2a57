"""Whatever GitHub refuses, the report is kept, the remedy named and the exit code the gate's."""

import math
import time

import pytest

from tests.github.files import BROKEN, HARMLESS
from tests.support.github_events import pull_request
from tests.support.github_server import TOKEN, GitHub
from tests.support.github_state import ACTIONS, READER, Token


@pytest.mark.parametrize(("files", "code"), [(HARMLESS, 0), (BROKEN, 1)])
def test_a_read_only_token_leaves_the_report_in_the_summary(github, job, files, code):
    github.tokens[TOKEN] = Token(permissions=READER)
    done = job(pull_request(github, files)).evalbot()
    status, comment = done.said("warning")
    assert (done.code, github.comments, github.statuses) == (code, [], [])
    assert "`statuses: write`" in status
    assert "`pull-requests: write`" in comment
    assert "shop/three" in done.summary


def spent_for_half_an_hour():
    return {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 1790)}


@pytest.mark.parametrize(
    ("status", "message", "headers", "remedy"),
    [
        (401, "Bad credentials", dict, "renew"),
        (403, "Resource not accessible by integration", dict, "under `permissions`"),
        (404, "Not Found", dict, "can see this repository"),
        (422, "Validation Failed", dict, "Push a new commit"),
        (502, "Server Error", dict, "re-run the job"),
        (403, "API rate limit exceeded", spent_for_half_an_hour, "in 30 minutes"),
        (429, "Too many requests", lambda: {"retry-after": "120"}, "in 2 minutes"),
    ],
)
def test_each_refusal_names_its_remedy(github, job, status, message, headers, remedy):
    github.fail("", status, message, times=math.inf, headers=headers())
    done = job(pull_request(github, BROKEN)).evalbot()
    warnings = done.said("warning")
    assert (done.code, len(warnings)) == (1, 2)
    assert all(f"{status} ({message})" in text and remedy in text for text in warnings)
    assert "Do not merge" in done.summary


def test_a_short_rate_limit_is_waited_out(github, job):
    headers = {"retry-after": "0"}
    github.fail("issues/create-comment", 403, "A secondary rate limit", headers=headers)
    done = job(pull_request(github, HARMLESS)).evalbot()
    assert (len(github.comments), done.said("warning")) == (1, [])


def test_the_status_is_tried_again_after_a_502(github, job):
    github.fail("repos/create-commit-status", 502, times=2)
    event = pull_request(github, BROKEN)
    job(event).evalbot()
    assert github.status(event.head)["state"] == "failure"


@pytest.mark.parametrize("page", [b"", b"<html>Sign in</html>"])
def test_an_answer_that_is_no_json_is_not_taken_for_no_comments(github, job, page):
    github.add_comment(7, ACTIONS, "<!-- evalbot -->")
    answer = github._server.answer
    github._server.answer = lambda http, data: (
        (200, {}, page) if "/comments?" in http.path else answer(http, data)
    )
    done = job(pull_request(github, BROKEN)).evalbot()
    assert (done.code, len(github.comments)) == (1, 1)
    assert "gave no usable answer" in done.said("warning")[0]


def test_retries_stay_within_the_request_budget(github, job):
    github.add_comment(7, ACTIONS, "<!-- evalbot -->")
    for operation in ("repos/create-commit-status", "issues/update-comment"):
        github.fail(operation, 502, times=math.inf)
    job(pull_request(github, BROKEN)).evalbot()
    assert len(github.requests) == 11


def test_an_api_that_is_down_is_named(github, origin, job):
    with GitHub(origin) as stopped:
        pass
    done = job(pull_request(github, BROKEN)).evalbot(GITHUB_API_URL=stopped.api_url)
    assert done.code == 1
    assert f"{stopped.api_url} gave no usable answer" in done.said("warning")[0]


def test_without_a_token_the_check_still_runs(github, job):
    done = job(pull_request(github, BROKEN), persist_credentials=True).evalbot(GITHUB_TOKEN="")
    assert (done.code, github.requests) == (1, [])
    assert "GITHUB_TOKEN is not set" in done.said("warning")[0]
