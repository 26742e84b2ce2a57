import pytest

from evalbot.github import refusals
from tests.github.files import BASE
from tests.support.github_server import GitHub
from tests.support.repos import Repo
from tests.support.runner import Job


@pytest.fixture(autouse=True)
def _without_pauses(monkeypatch):
    monkeypatch.setattr(refusals, "PAUSE_SECONDS", 0)


@pytest.fixture
def origin(tmp_path):
    """The repository on GitHub, with one workflow and its evals on main."""
    origin = Repo(tmp_path / "origin")
    origin.commit(BASE)
    return origin


@pytest.fixture
def github(origin):
    with GitHub(origin) as github:
        yield github


@pytest.fixture
def job(tmp_path, github):
    """Starts the job for an event."""
    return lambda event, **options: Job(tmp_path / "runner", github, event, **options)
