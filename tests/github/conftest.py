import pytest

from evalbot.bot import forge
from tests.github.files import BASE, answer_to
from tests.support.github_events import comment
from tests.support.github_server import TOKEN, GitHub
from tests.support.github_state import COMMITTER, Token
from tests.support.repos import Repo
from tests.support.runner import Job


@pytest.fixture(autouse=True)
def _without_pauses(monkeypatch):
    monkeypatch.setattr(forge, "PAUSE_SECONDS", 0)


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


@pytest.fixture
def command(github, job):
    """Someone comments, and the job for commands runs. What it wrote last is its `answer`."""
    github.tokens[TOKEN] = Token(permissions=COMMITTER)

    def command(body, env=None, **who_and_where):
        event = comment(github, body, **who_and_where)
        github.requests.clear()
        done = job(event).evalbot(**(env or {}))
        done.event, done.answer = event, answer_to(github, event)
        return done

    return command
