import subprocess
import sys
from functools import partial

import pytest

from evalbot.sandbox.docker.leftovers import container_name
from tests.support.containers import docker
from tests.support.faults import FAULTS, runs
from tests.support.faults.rig import Rig
from tests.support.model_server import ModelServer
from tests.support.needs import docker_image
from tests.support.projects import one_step, returning

# Other tests here, and quicker faults, take the same paths.
BENCHMARK_ONLY = ("killed_while_paying", "gateways_container_dies", "service_container_is_killed")


@pytest.mark.parametrize("fault", [name for name in FAULTS if name not in BENCHMARK_ONLY])
def test_a_fault_gives_no_wrong_result_and_damages_no_record(tmp_path, fault):
    image = docker_image() if "container" in fault else None
    with ModelServer(validate=False) as server:
        rig = Rig(tmp_path, server, image, seed=1)
        rig.suffer(FAULTS[fault])
    assert rig.outcomes


@pytest.mark.parametrize(("command", "is_own_code"), [("run", True), ("check", False)])
def test_a_killed_run_loses_no_paid_reply_and_no_usage_figure(
    tmp_path, model, command, is_own_code
):
    rig = Rig(tmp_path, model, None, seed=1)
    rig.suffer(partial(runs.killed_while_paying, command=command, is_own_code=is_own_code))
    assert rig.outcomes["killed"] == 1


def test_the_next_run_removes_only_what_a_dead_run_left(repo):
    naming = "from evalbot.sandbox.docker.leftovers import *; print(container_name())"
    of_the_dead = subprocess.check_output([sys.executable, "-c", naming], text=True).strip()
    _, _, pid, tail = of_the_dead.split("-")
    others = {container_name(), f"evalbot-00000000-{pid}-{tail}", f"evalbot-mine-{tail}"}
    ids = [docker("create", "--name", name, docker_image(), "true").strip() for name in others]
    try:
        docker("create", "--name", of_the_dead, docker_image(), "true")
        sandbox = {"mode": "docker", "image": docker_image()}
        assert (
            one_step(repo, returning(1), [{"equals": 1}], config={"sandbox": sandbox}).run().code
            == 0
        )
        names = set(docker("ps", "-a", "--format", "{{.Names}}").split())
        assert names & {of_the_dead, *others} == others
    finally:
        docker("rm", "--force", *ids)
