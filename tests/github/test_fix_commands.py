"""`/eval apply`, `/eval fix`, and the fix as a suggestion."""

import math
import re

import pytest

from tests.github.files import TILL, UNRELATED, answer_to, report_on, rules, state_of
from tests.support.github_events import comment, commit_on, pull_request
from tests.support.github_server import TOKEN
from tests.support.github_state import ACTIONS

PADDING = [f"# {n}" for n in range(8)]
SOUND = rules(*PADDING, "total += 1")
BUGGY = rules(*PADDING, "total += 2")
FILE = "workflows/till.yaml"


@pytest.fixture
def red(github, origin, job, command):
    """A checked pull request, whose comment shows a fix."""
    origin.commit(TILL | SOUND)
    job(event := pull_request(github, BUGGY | UNRELATED)).evalbot()
    assert "`/eval apply` commits the fix" in report_on(github)
    return event


def test_apply_commits_on_the_head_and_checks_it(github, origin, command, red):
    # The check ran on a merge, and none of the base's side of it belongs on the branch.
    origin.commit(rules("# new", *PADDING, "total += 1"))
    done = command("/eval apply")
    assert (done.code, state_of(github)) == (0, "success"), done.log
    assert origin.git("log", "-1", "--format=%P", "pull-7") == red.head
    assert origin.git("show", f"pull-7:{FILE}") == SOUND[FILE].strip()
    assert f"`{github.head(7)[:7]}` against" in report_on(github)
    assert "Approve workflows to run" in done.answer
    assert "No fix is on offer" in command("/eval apply").answer


def test_a_fix_that_the_moved_base_breaks_is_not_applied(github, origin, job, command, red):
    wanted = {"evals/till/big.yaml": "step: price\ninputs: {n: 50}\nexpect: [min: 51]"}
    job(event := pull_request(github, wanted)).evalbot()
    origin.commit(rules("total = min(total, 49)", *PADDING, "total += 1"))
    assert "no longer holds" in command("/eval apply").answer
    assert github.head(7) == event.head


@pytest.mark.parametrize("when", ["before the command", "git/update-ref"])
def test_a_branch_that_has_moved_is_left_alone(github, origin, command, red, when):
    def push():
        commit_on(origin, "pull-7", {"theirs.txt": "x"})

    push() if when == "before the command" else github.before(when, push)
    done = command("/eval apply")
    assert (done.code, "has moved" in done.answer, state_of(github)) == (2, True, None)
    assert origin.git("diff", "--name-only", red.head, "pull-7") == "theirs.txt"


def test_a_fix_in_someone_elses_comment_is_not_applied(github, command, red):
    github.comments[0]["login"] = "octocat"
    assert "No fix is on offer" in command("/eval apply").answer
    assert github.head(7) == red.head


def test_each_refusal_is_answered_with_its_remedy_and_a_rerun_finishes(github, job, command, red):
    event = comment(github, "/eval apply")
    for operation, status, headers, remedy in (
        ("git/create-tree", 403, {}, "`contents: write`"),
        ("pulls/get", 404, {}, "can see this repository"),
        ("git/update-ref", 422, {}, "may protect the branch"),
        ("git/create-commit", 502, {}, "re-run the job"),
        ("git/get-ref", 429, {"retry-after": "120"}, "in 2 minutes"),
    ):
        github.fail(operation, status, times=1 + (status == 502), headers=headers)
        assert job(event).evalbot().code == 3
        assert (remedy in answer_to(github, event), state_of(github)) == (True, "failure")
    github.tokens[TOKEN].permissions = github.tokens[TOKEN].permissions | {"statuses": "read"}
    assert (job(event).evalbot().code, state_of(github)) == (3, None)
    assert "`statuses: write`" in answer_to(github, event)
    github.tokens[TOKEN].permissions["statuses"] = "write"
    assert (job(event).evalbot().code, state_of(github)) == (0, "success")


def test_fix_opens_one_pull_request_or_names_the_setting(github, origin, command, red):
    github.actions_may_open_pulls = False
    answer = command("/eval fix --pr").answer
    branch = f"evalbot/fix/7-{red.head[:7]}"
    assert f"/compare/pull-7...{branch}?expand=1" in answer
    assert "Allow GitHub Actions to create and approve pull requests" in answer

    github.actions_may_open_pulls = True
    assert "The pull request is #8." in command("/eval fix --pr").answer
    assert (github.pulls[8]["base"], github.pulls[8]["login"]) == ("pull-7", ACTIONS)
    assert origin.git("show", f"{branch}:{FILE}") == SOUND[FILE].strip()
    assert (github.head(7), state_of(github), state_of(github, 8)) == (
        red.head,
        "failure",
        "success",
    )


def clicked(text, remarks):
    lines = text.splitlines(keepends=True)
    for remark in reversed(remarks):
        new = re.fullmatch(r"```suggestion\n(.*)```", remark["body"], re.S)[1]
        lines[remark.get("start_line", remark["line"]) - 1 : remark["line"]] = [new]
    return "".join(lines)


@pytest.mark.parametrize(
    "lines", [["total += 2"], [], ["total += 1", "total += 5", "total += total"]], ids=str
)
def test_a_fix_inside_the_diff_is_suggested_once(github, origin, job, lines):
    origin.commit(TILL | SOUND)
    pull_request(github, buggy := rules(*PADDING, *lines))
    origin.commit(rules("# moves every line of the merge", *PADDING, "total += 1"))
    job(pull_request(github, {})).evalbot()
    assert len(github.requests) <= 10
    job(pull_request(github, UNRELATED)).evalbot()
    [review] = github.reviews
    assert clicked(buggy[FILE], review["comments"]) == SOUND[FILE]


def test_a_fix_outside_the_diff_or_a_refused_review_leaves_the_comment(github, origin, job):
    origin.commit(TILL | rules("total += 1 if total > 1 else 0"))
    event = pull_request(github, {"evals/till/new.yaml": TILL["evals/till/one.yaml"]})
    job(event).evalbot()
    assert ("/eval apply" in report_on(github), github.operations[-1]) == (
        True,
        "issues/create-comment",
    )

    github.fail("pulls/create-review", 422, times=math.inf)
    done = job(pull_request(github, rules("total += 1 if total > 1 else 0  # so"))).evalbot()
    assert (done.code, done.said("warning")[1:], github.reviews) == (1, [], [])
    assert "not suggested" in done.said("notice")[0]


def test_no_revert_takes_the_revert_off_offer(github, command, red):
    assert "`/eval fix --no-revert` asks" in report_on(github)
    assert "would fix its evals" in command("/eval fix --no-revert").answer
    assert "No fix is on offer" in command("/eval apply").answer
