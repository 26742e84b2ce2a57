"""A check over a matrix of shards, for which only the merging job speaks."""

import pytest

from tests.github.files import BROKEN, HARMLESS, TILL, report_on, rules, state_of
from tests.support.github_events import comment, pull_request


def merged(job, event):
    started = job(event)
    folder = started.download("evalbot-*--shard-*", started.temp / f"shards-{event.head}")
    return started.evalbot(EVALBOT_MERGE=folder, EVALBOT_NAME="apps/shop")


def test_only_a_whole_set_of_this_commits_shards_gives_a_verdict(github, origin, job):
    origin.commit(TILL)
    event = pull_request(github, HARMLESS | rules("total = total + 1"))
    for index, problem in enumerate(("no shard left a report", "shard 2/2 is missing"), 1):
        assert merged(job, event).code == 3
        assert problem in github.status(event.head, "evalbot/apps/shop")["description"]
        github.requests.clear()
        done = job(event).evalbot(EVALBOT_SHARD=f"{index}/2", EVALBOT_NAME="apps/shop")
        assert done.code == 0
        assert set(github.operations) <= {"issues/list-comments", "users/get-authenticated"}
    assert merged(job, event).code == 0
    [only] = github.comments
    assert "2 evals passed" in only["body"]

    assert merged(job, pull_request(github, BROKEN)).code == 3
    assert "another commit" in only["body"]


def test_a_fix_that_a_shard_found_can_be_applied(github, origin, job, command):
    origin.commit(TILL)
    started = job(pull_request(github, rules("total += 2")))
    for shard in ("1/2", "2/2"):
        started.evalbot(EVALBOT_SHARD=shard)
    assert started.evalbot(EVALBOT_MERGE=started.download("*", started.temp / "shards")).code == 1
    assert "/eval apply" in report_on(github)
    assert (command("/eval apply").code, state_of(github)) == (0, "success")


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"EVALBOT_SHARD": "0/2"}, "from 1/N to N/N"),
        ({"EVALBOT_SHARD": "1/2", "EVALBOT_MERGE": "."}, "not both"),
        ({"EVALBOT_SHARD": "1/2"}, "do not go with `issue_comment`"),
    ],
)
def test_a_misplaced_shard_is_refused(github, job, env, words):
    pull_request(github, HARMLESS)
    done = job(comment(github, "/eval rerun")).evalbot(**env)
    assert (done.code, words in done.said("error")[0], github.requests) == (2, True, [])
