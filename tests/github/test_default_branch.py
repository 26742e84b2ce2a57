"""What the default branch leaves for pull requests, and who may use it."""

import pytest

from tests.github.files import asking
from tests.github.nights import Nights
from tests.support.github_events import pull_request, sample
from tests.support.needs import docker_image
from tests.support.repos import settings

SOURCE = "def run(n):\n    if n:\n        return 'one'\n    return 'none'\n"
APP = {
    "app.py": SOURCE,
    "workflows/app.yaml": {
        "steps": {"s": {"kind": "python", "call": "app:run", "with": "{{ inputs }}"}}
    },
    "evals/app/one.yaml": {"step": "s", "inputs": {"n": 1}, "expect": [{"contains": "one"}]},
    "evals/app/none.yaml": {"step": "s", "inputs": {"n": 0}, "expect": [{"contains": "none"}]},
}
EDIT = {"app.py": SOURCE.replace("'one'", "'just one'")}


@pytest.fixture
def cache(tmp_path):
    """Stands for the Actions cache, which the action restores to each job."""
    return {"EVALBOT_CACHE_DIR": str(tmp_path / "cache")}


def replayed(done):
    return [result["id"] for result in done.report["evals"]]


def test_the_night_leaves_footprints_and_replies_and_reads_none(github, origin, job, model, cache):
    origin.commit(APP | asking("Say hello") | {"evalbot.yaml": settings(model, automatic=False)})
    model.respond = "hello"
    night = Nights(github, job)
    assert night(**cache).outputs["new-replies"] == "true"
    night(**cache)
    assert len(model.requests) == 2
    done = job(pull_request(github, EDIT | asking("Say hello to me"))).evalbot(**cache)
    assert "app/one" in replayed(done)
    assert "app/none" not in replayed(done)
    assert [request.prompt for request in model.requests[2:]] == ["Say hello to me"] * 4


def test_a_push_leaves_footprints_that_a_fork_neither_uses_nor_adds_to(
    github, origin, job, cache, tmp_path
):
    before, after = origin.git("rev-parse", "main"), origin.commit(APP)
    push = sample("push", after)
    push.payload |= {"ref": "refs/heads/main", "before": before, "after": after}
    assert job(push).evalbot(**cache).outputs["new-replies"] == "true"
    left = {path: path.read_bytes() for path in tmp_path.glob("cache/footprints/*.gz")}
    fork = pull_request(github, EDIT, file="pull_request.opened.fork")
    done = job(fork).evalbot(**cache, EVALBOT_IMAGE=docker_image())
    assert (replayed(done), done.code) == (["app/none", "app/one"], 0)
    assert left == {path: path.read_bytes() for path in tmp_path.glob("cache/footprints/*.gz")}
    assert replayed(job(pull_request(github, EDIT, number=9)).evalbot(**cache)) == ["app/one"]
