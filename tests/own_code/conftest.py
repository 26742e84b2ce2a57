import pytest

from tests.support.apps import App
from tests.support.containers import builds  # noqa: F401


@pytest.fixture(params=["local", "docker"])
def app(request, repo):
    return App(repo, request.param)


@pytest.fixture
def local(repo):
    """For what is the same wherever the app runs."""
    return App(repo, "local")


@pytest.fixture
def contained(repo):
    return App(repo, "docker")
