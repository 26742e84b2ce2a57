"""The containers and processes that a run starts."""

import subprocess
import time

import pytest

from evalbot.sandbox.docker.layers import Builder


def docker(*args):
    return subprocess.check_output(["docker", *args], text=True)


def containers_of(pid):
    return set(docker("ps", "-aq", "--filter", f"label=evalbot.sandbox={pid}").split())


def processes():
    """The parent and group of each living process, by its id."""
    table = subprocess.check_output(["ps", "-Ao", "pid=,ppid=,pgid=,stat="], text=True)
    rows = [line.split() for line in table.splitlines()]
    return {int(pid): (int(up), int(group)) for pid, up, group, state in rows if "Z" not in state}


def workers_of(pid, mode):
    """Container ids, or the ids of the process groups that the process started."""
    if mode == "docker":
        return containers_of(pid)
    return {child for child, family in processes().items() if family == (pid, child)}


def still_there(workers, mode):
    if mode == "docker":
        return workers & set(docker("ps", "-aq").split())
    return workers & {group for _, group in processes().values()}


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@pytest.fixture
def builds(monkeypatch):
    """The tags of the layers that were tried. They are removed afterwards."""
    tags, build = [], Builder._build

    def counted(self, base, recipe, tag):
        tags.append(f"evalbot-setup:{tag}")
        build(self, base, recipe, tag)

    monkeypatch.setattr(Builder, "_build", counted)
    yield tags
    for tag in set(tags):
        if docker("images", "-q", tag):
            docker("rmi", tag)
