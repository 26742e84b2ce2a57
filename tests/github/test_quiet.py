"""The bot says little where little happened, and a title's edit costs nothing."""

import re

import pytest

from evalbot.bot.shown import Shown
from tests.github.files import BROKEN, HARMLESS, UNRELATED, report_on, state_of, workflow
from tests.support.github_events import commit_on, pull_request, workflow_run
from tests.support.github_server import TOKEN
from tests.support.github_state import Token

LENIENT = {"evals/shop/three.yaml": "step: double\ninputs: {n: 3}\nexpect:\n  - min: 6\n"}


def unfolded(body):
    """The lines that a reader sees before any click."""
    text = re.sub(r"<!--.*?-->", "", body)
    before, _, rest = text.partition("<details>")
    summary = re.match(r"<summary>(.*?)</summary>", rest)
    assert rest.rstrip().endswith("</details>")
    return [line for line in (*before.splitlines(), summary[1]) if line]


def edited(github, event, **changes):
    """GitHub's merge commit may still be the one from before."""
    event.payload |= {"action": "edited", "changes": changes, "pull_request": github.shown_pull(7)}
    return event


def test_a_change_that_touches_nothing_gets_a_green_status_and_no_comment(github, job):
    done = job(pull_request(github, UNRELATED)).evalbot()
    assert (done.code, state_of(github), github.comments) == (0, "success", [])
    assert "Nothing to test" in done.summary


@pytest.mark.parametrize(("base", "comments"), [("main", 0), ("release", 1)])
def test_dependabots_green_outlasts_the_job_that_follows(github, origin, job, base, comments):
    origin.git("branch", "release")
    github.add_pull("pull-7", "dependabot[bot]", number=7, base=base)
    job(pull_request(github, UNRELATED)).evalbot()
    job(workflow_run(github)).evalbot()
    assert (state_of(github), len(github.comments)) == ("success", comments)


def test_a_comment_that_is_there_is_brought_up_to_date(github, job):
    job(pull_request(github, BROKEN)).evalbot()
    job(pull_request(github, workflow("return inputs['n'] * 2") | UNRELATED)).evalbot()
    assert unfolded(report_on(github)) == [
        "### ⚪ Nothing to test: this change touches no step or eval",
        "Details",
    ]


def test_a_green_comment_is_a_line_and_a_fold(github, job):
    job(pull_request(github, HARMLESS)).evalbot()
    assert unfolded(report_on(github)) == [
        "### ✅ Safe to merge: 1 eval passed",
        "Behaviour: same requests, same results in 1 eval",
    ]
    assert "`shop/three`" in report_on(github)


def test_a_change_of_behaviour_and_an_untested_line_are_not_folded_away(github, origin, job):
    origin.commit(LENIENT)
    job(pull_request(github, workflow("if inputs['n'] < 0:\n    return 0\nreturn 7"))).evalbot()
    seen = "\n".join(unfolded(report_on(github)))
    assert state_of(github) == "success"
    for words in ("Not fully tested", "**Behaviour:** changed", "`7`", "is untested"):
        assert words in seen


@pytest.mark.parametrize("changes", [{"title": {"from": "Old"}}, {"body": {"from": ""}}, {}])
def test_an_edit_of_the_words_does_nothing(github, job, changes):
    done = job(edited(github, pull_request(github, BROKEN), **changes)).evalbot()
    assert (done.code, done.outputs, github.requests) == (0, {"gate": "skipped"}, [])


def test_another_base_is_checked_and_its_old_job_cannot_bring_back_a_green(github, origin, job):
    lenient = commit_on(origin, "release", LENIENT)
    event = pull_request(github, BROKEN)
    github.pulls[7]["base"] = "release"
    to_release = job(edited(github, event, base={"ref": {"from": "main"}}))
    assert (to_release.evalbot().report["base"], state_of(github)) == (lenient, "success")
    old = dict(event.payload)

    github.pulls[7]["base"] = "main"
    assert job(edited(github, event, base={"ref": {"from": "release"}})).evalbot().code == 1
    event.payload = old
    assert (job(event).evalbot(GITHUB_RUN_ATTEMPT="2").code, state_of(github)) == (1, "failure")


def test_a_forks_green_ends_with_a_change_of_its_base(github, origin, job):
    origin.git("branch", "release")
    event = pull_request(github, {"evals/shop/new.yaml": LENIENT["evals/shop/three.yaml"]})
    github.pulls[7]["repository"] = "octocat/support"
    shown = Shown(head=event.head, into="main", passed=True)
    github.add_comment(7, Token().login, f"<!-- evalbot -->{shown.line}")
    github.tokens[TOKEN].permissions["actions"] = "read"
    assert "checked this commit already" in job(workflow_run(github)).evalbot().summary
    github.pulls[7]["base"] = "release"
    job(workflow_run(github)).evalbot()
    assert state_of(github) == "pending"
