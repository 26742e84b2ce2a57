"""A job that is killed at any request and run again ends as one that ran once."""

import copy
import math

import pytest

from tests.github.files import TILL, rules
from tests.support.github_events import comment, pull_request
from tests.support.github_server import TOKEN
from tests.support.github_state import ACTIONS, COMMITTER, Token

KEPT = ("comments", "reactions", "reviews", "statuses", "pulls")


def branches(origin):
    return origin.git(
        "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads"
    ).splitlines()


def seen(github):
    """What people would see, without the ids and commit times that differ from try to try."""
    history = github.origin.git("log", "--branches", "--topo-order", "--format=%T %s %D")
    return {
        "commits": sorted(history.splitlines()),
        "comments": sorted((c["number"], c["body"].split("\n")[0]) for c in github.comments),
        "statuses": [(github.status(github.head(n)) or {}).get("state") for n in github.pulls],
        "counts": [len(github.reactions), len(github.reviews)],
    }


# A kill at a read leaves what one after the write before it leaves.
EVERY_WRITE = (
    "reactions/create",
    "repos/create",
    "issues/create",
    "issues/update",
    "issues/delete",
)
EVERY_WRITE += ("pulls/create", "git/create-ref", "git/update-ref")
# What follows these is a check and an answer, as in the other cases.
OPENING = ("git/create-ref", "pulls/create")


@pytest.mark.parametrize(
    ("asked", "fatal"),
    [
        (None, EVERY_WRITE),
        ("/eval apply", EVERY_WRITE),
        ("/eval fix --pr", OPENING),
        ("/eval ignore till/one", OPENING),
    ],
    ids=["check", "apply", "fix", "tracking issue"],
)
def test_a_killed_or_repeated_job_leaves_one_of_everything(github, origin, job, asked, fatal):
    github.tokens[TOKEN] = Token(permissions=COMMITTER)
    origin.commit(TILL | rules("total += 2") if asked and "ignore" in asked else TILL)
    event = pull_request(github, rules("total += 3"))
    if asked:
        job(event).evalbot()
        issue = github.add_issue(ACTIONS, "<!-- evalbot:nightly -->")["number"]
        event = comment(github, asked, number=issue if "ignore" in asked else 7)
    started = job(event)
    refs, kept = branches(origin), copy.deepcopy({name: getattr(github, name) for name in KEPT})
    github.requests.clear()
    started.evalbot()
    once, writes = (
        seen(github),
        [name for name in github.operations if name.startswith(EVERY_WRITE)],
    )
    kills = [count for count, name in enumerate(writes, 1) if name.startswith(fatal)]
    assert len(kills) > 1

    for count in kills:
        vars(github).update(copy.deepcopy(kept))
        for line in set(branches(origin)) - set(refs):
            origin.git("update-ref", "-d", line.split()[0])
        for line in refs:
            origin.git("update-ref", *line.split())
        github.cut_off_after(count)
        started.evalbot()
        assert github.writes_left == 0
        github.writes_left = math.inf
        started.evalbot()
        assert seen(github) == once, f"killed after {writes[count - 1]}"
