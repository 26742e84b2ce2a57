"""The fake GitHub's routes and events are GitHub's."""

import json

import pytest

from evalbot.forges.actions import payloads
from evalbot.forges.actions.events.schedule import ScheduleEvent
from evalbot.forges.actions.events.workflow_dispatch import DispatchEvent
from evalbot.values import leaves
from tests.support import github_events as events
from tests.support.github_contract import UNDESCRIBED, described
from tests.support.github_routes import ROUTES
from tests.support.github_server import GitHub
from tests.support.needs import REAL_DATA

FOLDER = REAL_DATA / "github/events"
MODELS = {
    "issue_comment": payloads.IssueCommentEvent,
    "merge_group": payloads.MergeGroupEvent,
    "pull_request": payloads.PullRequestEvent,
    "push": payloads.PushEvent,
    "schedule": ScheduleEvent,
    "workflow_dispatch": DispatchEvent,
    "workflow_run": payloads.WorkflowRunEvent,
}


def real(name):
    found = [json.loads(path.read_text()) for path in FOLDER.glob(f"{name}.*json")]
    assert found
    return found


def test_each_route_is_that_of_its_operation():
    names = [name for name in ROUTES if name not in UNDESCRIBED]
    assert [described(name)["operationId"] for name in names] == names


@pytest.mark.parametrize("name", MODELS)
def test_real_payloads_are_read(name):
    for payload in real(name):
        assert MODELS[name].model_validate(payload).model_fields_set <= payload.keys()


@pytest.mark.parametrize(("file", "is_fork"), [("opened", False), ("opened.fork", True)])
def test_a_real_fork_is_known_as_one(file, is_fork):
    text = (FOLDER / f"pull_request.{file}.json").read_text()
    assert payloads.PullRequestEvent.model_validate_json(text).pull_request.is_from_fork == is_fork


def test_each_field_of_a_built_event_is_in_a_real_one(repo):
    def fields(payload):
        return {(path, type(value)) for path, value in leaves(payload) if value not in (None, {})}

    sha, github = repo.commit(), GitHub(repo)
    built = [
        events.pull_request(github, {}),
        events.comment(github, "Hello"),
        events.workflow_run(github),
        events.merge_group(github, {}),
        events.push("main", sha, sha),
        events.close_pull(github, 7, merged=True),
    ]
    for event in built:
        assert fields(event.payload) - set().union(*map(fields, real(event.name))) == set()
