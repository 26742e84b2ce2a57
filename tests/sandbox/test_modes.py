"""Where a job runs, and what is said when it cannot."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import uuid

import pytest

from evalbot.errors import CannotEvaluate, Unavailable
from evalbot.sandbox.docker.container import ContainerWorker
from evalbot.sandbox.protocol import CodeJob
from evalbot.sandbox.sandboxes import Sandboxes
from evalbot.spec.settings import SandboxSettings
from tests.support.containers import containers_of, docker
from tests.support.needs import docker_image, lacking

ONE = CodeJob("python", "return 1", {}, 20)


def run(mode, environ, *, images=(None,), job=ONE, trusted=True):
    """Returns each job's value or exception, the back end, and the notices."""
    notices = []

    async def main():
        async with Sandboxes(mode, environ=environ, notify=notices.append, trusted=trusted) as box:
            results = []
            for image in images:
                try:
                    results.append((await box.run(job, SandboxSettings(image=image))).value)
                except CannotEvaluate as error:
                    results.append(error)
            return results, box.backend, notices

    return asyncio.run(main())


@pytest.fixture
def no_engine(tmp_path):
    return {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}


@pytest.fixture
def missing_image(monkeypatch):
    """Its registry is a loopback port that this test holds and does not listen on."""
    docker_image()
    monkeypatch.setattr("evalbot.sandbox.docker.engine.PULL_PAUSES", ())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{closed.getsockname()[1]}/missing:1"


@pytest.fixture
def image_without_runtimes():
    container = docker("create", docker_image(), "true").strip()
    name = f"evalbot-test-bare:{uuid.uuid4().hex}"
    try:
        docker("commit", "--change", "ENV PATH=/nowhere", container, name)
    finally:
        docker("rm", container)
    yield name
    docker("rmi", name)


def test_auto_without_an_engine_says_once_that_it_runs_locally(no_engine):
    notice = "Code runs locally, confined by the kernel, because no Docker engine answers."
    assert run("auto", no_engine, images=[None] * 3) == ([1, 1, 1], "local", [notice])


def test_auto_uses_docker_with_the_image_from_the_environment():
    assert run("auto", {**os.environ, "EVALBOT_IMAGE": docker_image()}) == ([1], "docker", [])


def test_one_job_without_its_image_makes_the_run_local(missing_image):
    environ = {**os.environ, "EVALBOT_IMAGE": missing_image}
    values, backend, (notice,) = run("auto", environ, images=[None, docker_image()])
    assert (values, backend) == ([1, 1], "local")
    assert f"{missing_image} cannot be had" in notice


def test_docker_without_an_engine_names_the_remedy(no_engine):
    (error,), backend, notices = run("docker", no_engine)
    assert (type(error), backend, notices) == (Unavailable, None, [])
    assert "--sandbox local" in str(error)


def test_docker_without_the_image_names_the_remedy(missing_image):
    (error,), _, _ = run("docker", os.environ, images=[missing_image])
    assert isinstance(error, Unavailable)
    assert "sandbox.image" in str(error)


@pytest.mark.parametrize("mode", ["auto", "docker", "local"])
def test_a_forks_code_never_runs_locally(mode, no_engine):
    (error,), backend, notices = run(mode, no_engine, trusted=False)
    assert (type(error), backend, notices) == (Unavailable, None, [])
    assert "a fork's code needs Docker" in str(error)


def test_a_forks_code_runs_in_docker_even_in_local_mode():
    assert run("local", os.environ, images=[docker_image()], trusted=False) == ([1], "docker", [])


def test_an_image_without_the_runtime_is_tried_once(image_without_runtimes, monkeypatch):
    launched, launch = [], ContainerWorker.launch
    monkeypatch.setattr(ContainerWorker, "launch", lambda self: launched.append(1) or launch(self))
    errors, _, _ = run("auto", os.environ, images=[image_without_runtimes] * 20)
    assert all("has no `python3`" in str(error) for error in errors)
    assert len(launched) == 1
    assert not containers_of(os.getpid())


@pytest.mark.parametrize(("variables", "is_node"), [({"MANAGER_HOME": "x"}, True), ({}, False)])
def test_a_version_managers_shim_is_resolved_or_passed_over(tmp_path, variables, is_node):
    node = shutil.which("node") or lacking("needs Node")
    shim = tmp_path / "node"
    shim.write_text(f'#!/bin/sh\n[ -n "$MANAGER_HOME" ] && exec "{node}" "$@"\n')
    shim.chmod(0o755)
    job = CodeJob("javascript", "return 'Intl' in globalThis && !globalThis.InternalError", {}, 20)
    assert run("local", {"PATH": str(tmp_path), **variables}, job=job)[0] == [is_node]


def test_importing_loads_neither_docker_nor_quickjs():
    code = "import sys, evalbot.sandbox.sandboxes; print({'docker', '_quickjs'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
