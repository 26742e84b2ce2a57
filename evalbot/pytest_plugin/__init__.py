"""`pytest --evalbot`. pytest imports this file on every start, so all else waits for the flag."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("evalbot").addoption(
        "--evalbot", action="store_true", help="Collect each of evalbot's evals as a test."
    )


def pytest_sessionstart(session: pytest.Session) -> None:
    if session.config.getoption("evalbot"):
        from evalbot.pytest_plugin.session import start

        start(session.config)
