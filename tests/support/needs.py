"""What some tests need of the machine. They skip without it, unless CI forbids skipping."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
# Files that others recorded, which are no part of this repository: see CONTRIBUTING.md.
REAL_DATA = PROJECT.parent / "shared/data"
IS_STRICT = bool(os.environ.get("EVALBOT_TESTS_NO_SKIP"))


def lacking(reason):
    if IS_STRICT:
        pytest.fail(reason)
    pytest.skip(reason)


def has_real_data():
    """Where no test may skip, its absence is to fail them."""
    return IS_STRICT or REAL_DATA.exists()


def has_actionlint():
    return IS_STRICT or bool(shutil.which("actionlint"))


def chromium():
    return shutil.which("chromium") or lacking("needs Chromium")


def gitea():
    return shutil.which("gitea") or lacking("needs Gitea")


@functools.cache
def _docker_has(image):
    try:
        found = subprocess.run(["docker", "image", "inspect", image], capture_output=True)
    except FileNotFoundError:
        return False
    return found.returncode == 0


def postgres_image():
    image = "evalbot-test-postgres:trixie"
    if not _docker_has(image):
        lacking("needs Docker, with the image that tests/postgres-image builds")
    return image


def docker_image():
    """An image that has both Python and Node."""
    image = os.environ.get("EVALBOT_TEST_IMAGE", "evalbot-test")
    if not _docker_has(image):
        lacking("needs Docker, with the image that scripts/test builds")
    return image
