import os

import pytest

from tests.support.gitea import shared_gitea


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    with shared_gitea(own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) as server:
        yield server
