"""Workers start when they are needed, are replaced when lost, and never outlive a run."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from evalbot.errors import Unavailable
from evalbot.sandbox import pool
from tests.sandbox.helpers import FOR_EVER, RecordingHost, only
from tests.support.containers import docker, eventually, still_there, workers_of

LOOP_AFTER_A_CALL = tuple(f"score('running', 1)\n{loop}" for loop in FOR_EVER)
# Its workers start and end as those of `local` do.
NOT_ON = ("auto",)
EVALBOT = """
import asyncio, os, sys
from evalbot.sandbox import programs
from evalbot.sandbox.protocol import CodeJob
from evalbot.sandbox.sandboxes import Sandboxes
from evalbot.spec.settings import SandboxSettings

mode, language, code, image, lease = sys.argv[1:]
programs.LEASE_SECONDS = float(lease)

class Host:
    async def score(self, name, *_):
        print(name, flush=True)

async def main():
    async with Sandboxes(mode, environ=os.environ, notify=print) as sandboxes:
        await sandboxes.run(CodeJob(language, code, {}, 100), SandboxSettings(image=image), Host())

asyncio.run(main())
"""


def mine(box):
    return workers_of(os.getpid(), box.mode)


def kill(box, worker):
    if box.mode == "docker":
        docker("kill", worker)
    else:
        os.kill(worker, signal.SIGKILL)


@contextmanager
def looping_evalbot(box, tmp_path, lease=120):
    code, image = box.pick(*LOOP_AFTER_A_CALL), box.settings.image or "unused"
    command = [sys.executable, "-c", EVALBOT, box.mode, box.language, code, image, str(lease)]
    environ = {**box.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=environ, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "running\n"
            workers = workers_of(process.pid, box.mode)
            assert len(workers) == 1
            yield process, workers
        finally:
            process.kill()


def test_nothing_starts_before_a_job_or_stays_after_the_run(box):
    async def run():
        async with box.open() as sandboxes:
            assert (mine(box), sandboxes.backend) == (set(), None)
            await sandboxes.run(box.job("return 1"), box.settings)
            return mine(box)

    workers = asyncio.run(run())
    assert len(workers) == 1
    assert not still_there(workers, box.mode)


@only("docker-python", "local-node")
@pytest.mark.parametrize("delay", [0, 0.01, 0.04, 0.1, 0.3, 1])
def test_nothing_stays_however_early_and_often_the_run_is_cancelled(box, delay):
    async def run():
        async with box.open() as sandboxes:
            await sandboxes.run(box.job(*FOR_EVER), box.settings)

    async def interrupt():
        task = asyncio.create_task(run())
        await asyncio.sleep(delay)
        while task.cancel():
            await asyncio.wait([task], timeout=0.005)
        assert task.cancelled()
        assert not mine(box)

    asyncio.run(interrupt())


def test_nothing_stays_after_evalbot_is_killed(box, tmp_path):
    with looping_evalbot(box, tmp_path) as (process, workers):
        process.kill()
        eventually(lambda: not still_there(workers, box.mode))
    assert list(tmp_path.iterdir()) == []


@only("docker-node", "local-python")
def test_a_worker_ends_itself_when_evalbot_goes_silent(box, tmp_path):
    with looping_evalbot(box, tmp_path, lease=1.5) as (process, workers):
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2)
        process.send_signal(signal.SIGSTOP)
        eventually(lambda: not still_there(workers, box.mode))


@only("node", "python")
def test_a_lost_worker_is_an_outage_only_for_the_job_that_it_ran(box):
    class Saboteur:
        async def score(self, *_):
            lost.update(mine(box))
            kill(box, *lost)

    async def run():
        async with box.open(workers=1) as sandboxes:
            with pytest.raises(Unavailable, match="worker was lost"):
                await sandboxes.run(box.job(*LOOP_AFTER_A_CALL), box.settings, Saboteur())
            assert (await sandboxes.run(box.job("return 1"), box.settings)).value == 1
            kill(box, *(mine(box) - lost))
            assert (await sandboxes.run(box.job("return 2"), box.settings)).value == 2

    lost = set()
    asyncio.run(run())
    assert not still_there(lost, box.mode)


@only("local-python")
def test_a_cancelled_job_frees_its_place(box):
    async def run():
        async with box.open(workers=1) as sandboxes:
            jobs = [sandboxes.run(box.job(*FOR_EVER), box.settings) for _ in range(3)]
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(asyncio.gather(*jobs), 0.5)
            return await sandboxes.run(box.job("return 1"), box.settings)

    assert asyncio.run(run()).value == 1


@only("local-python")
def test_quick_jobs_share_few_workers(box):
    async def run():
        async with box.open(workers=32) as sandboxes:
            jobs = [box.job("return n", variables={"n": n}) for n in range(200)]
            results = await asyncio.gather(*(sandboxes.run(job, box.settings) for job in jobs))
            assert [result.value for result in results] == list(range(200))
            return len(mine(box))

    assert asyncio.run(run()) <= 2 * pool.QUICK_WORKERS


@only("local-python")
def test_jobs_that_wait_for_the_host_get_workers_up_to_the_limit(box):
    class Gathering(RecordingHost):
        async def call_tool(self, name, args):
            await barrier.wait()

    async def run():
        async with box.open(workers=6) as sandboxes, asyncio.timeout(60):
            job = box.job("tools.call('meet')")
            await asyncio.gather(
                *(sandboxes.run(job, box.settings, Gathering()) for _ in range(12))
            )
            return len(mine(box))

    barrier = asyncio.Barrier(6)
    assert asyncio.run(run()) == 6


@only("docker-python")
def test_a_container_is_locked_down(box):
    async def run():
        async with box.open() as sandboxes:
            await sandboxes.run(box.job("return 1"), box.settings)
            return json.loads(docker("inspect", *mine(box)))[0]

    container = asyncio.run(run())
    expected = {
        "NetworkMode": "none",
        "ReadonlyRootfs": True,
        "CapDrop": ["ALL"],
        "SecurityOpt": ["no-new-privileges"],
        "Memory": 256 * 2**20,
        "PidsLimit": 256,
        "Init": True,
        "AutoRemove": True,
        "LogConfig": {"Type": "none", "Config": {}},
    }
    assert {key: container["HostConfig"][key] for key in expected} == expected
    assert (container["Config"]["User"], container["Mounts"]) == ("65534:65534", [])
    assert "a-secret-key" not in json.dumps(container)
