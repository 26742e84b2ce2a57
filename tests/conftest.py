import os
import signal

import pytest

from evalbot.privacy.known import KNOWN
from tests.support.model_server import ModelServer
from tests.support.repos import Repo


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and the processes that tests interrupt would too."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _without_the_callers_keys(monkeypatch):
    """With no key, nothing can reach a real provider or GitHub by accident."""
    for name in list(os.environ):
        is_ours = name.startswith("EVALBOT_") and not name.startswith("EVALBOT_TEST")
        if is_ours or name.startswith(("OPENAI_", "ANTHROPIC_", "GITHUB_")):
            monkeypatch.delenv(name)
    # Commands run in this process, and it would remember the secrets of earlier tests.
    KNOWN.clear()


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture
def model():
    """A model server; set its `respond`."""
    with ModelServer("ok") as server:
        yield server
