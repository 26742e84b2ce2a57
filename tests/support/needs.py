"""What some tests need of the machine. They skip without it, unless CI forbids skipping."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
SHARED = PROJECT.parent / "shared"


def lacking(reason):
    if os.environ.get("EVALBOT_TESTS_NO_SKIP"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared_path(name):
    if not (SHARED / name).exists():
        lacking(f"needs ../shared/{name}")
    return SHARED / name


def chromium():
    return shutil.which("chromium") or lacking("needs Chromium")


@functools.cache
def _docker_has(image):
    try:
        found = subprocess.run(["docker", "image", "inspect", image], capture_output=True)
    except FileNotFoundError:
        return False
    return found.returncode == 0


def docker_image():
    """An image that has both Python and Node."""
    image = os.environ.get("EVALBOT_TEST_IMAGE", "evalbot-test-base:trixie")
    if not _docker_has(image):
        lacking("needs Docker, and EVALBOT_TEST_IMAGE naming an image with Python and Node")
    return image
