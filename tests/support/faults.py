"""Faults, each met by a run of one project whose evals are named after their right outcome."""

import json
import os
import random
import resource
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

from evalbot.records.store.runs import Store
from evalbot.records.store.trace_files import stored_traces
from tests.support.containers import docker, workers_of
from tests.support.model_server import Drop, Fail, Say
from tests.support.repos import settings

HANG_SECONDS = 120
GARBAGE = [
    "",
    "<html>Bad gateway</html>",
    '{"choices": [{"message": {"content": "ye',
    "null",
    "[]",
    '{"choices": []}',
    '{"choices": [{"message": null}]}',
    '{"error": {"message": "overloaded"}}',
    "\x00\x1b[2J",
]
STEPS = {
    "ask": {"kind": "llm", "prompt": "{{ trigger.salt }}"},
    "python": {"kind": "python", "code": "import time\ntime.sleep(0.2)\nreturn {'text': 'yes'}"},
    "node": {
        "kind": "javascript",
        "code": "await new Promise((done) => setTimeout(done, 200)); return {text: 'yes'};",
    },
}
EXPECT = {
    "passed": {"path": "text", "equals": "yes"},
    "failed": {"path": "text", "equals": "no"},
    # The next two are what a fault that is taken for an answer would turn green.
    "failed-negated": {"path": "text", "equals": "yes", "not": True},
    "failed-status": {"status": "failed"},
}


class Rig:
    def __init__(self, repo, server, image, seed):
        self.repo, self.server, self.random = repo, server, random.Random(seed)
        self.outcomes = Counter()
        self._stored = set()
        config = settings(server, concurrency=4, sandbox={"mode": "local", "image": image})
        repo.write({"evalbot.yaml": config, "workflows/w.yaml": {"steps": STEPS}})

    def suffer(self, fault):
        # New prompts, so that the cache is written to and cannot stand in for the server.
        trigger = {"salt": str(self.random.random())}
        for step in STEPS:
            for name, check in EXPECT.items():
                spec = {"step": step, "trigger": trigger, "expect": [check]}
                self.repo.write({f"evals/w/{step}/{name}.yaml": spec})
        self.server.respond = "yes"
        FAULTS[fault](self)
        self.check_records()

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return self.repo.spawn("run", "--json", *arguments, **pipes, **options)

    def finish(self, process):
        try:
            out, err = process.communicate(timeout=HANG_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            raise AssertionError("it hung") from None
        if process.returncode == -signal.SIGKILL:
            self.outcomes["killed"] += 1
            return None
        assert process.returncode in (1, 3), err
        assert "Traceback" not in err, err
        report = json.loads(out)
        for result in report["evals"]:
            right = result["id"].rpartition("/")[2].partition("-")[0]
            assert result["outcome"] in (right, "error"), result
            self.outcomes["error" if result["outcome"] == "error" else "right"] += 1
        if not any("not stored" in warning for warning in report["warnings"]):
            self._stored.add(report["id"])
        return report

    def check_records(self):
        store = Store(self.repo.root)
        reports = store.reports()
        assert store.warnings == []
        assert self._stored <= {report.id for report in reports}
        self._stored |= {report.id for report in reports}
        for report in reports[:3]:
            assert len(list(stored_traces(self.repo.root, report))) == len(report.evals)
        for reply in self.repo.root.glob(".evalbot/cache/[!.]*"):
            json.loads(reply.read_bytes())

    def misbehave(self, reply):
        rate = self.random.uniform(0.3, 0.9)
        self.server.respond = lambda _: reply() if self.random.random() < rate else "yes"
        self.finish(self.start("w:ask"))

    def wait_for(self, find, process):
        while process.poll() is None:
            if found := find():
                return found
        return ()


def stall(rig):
    rig.misbehave(lambda: rig.random.choice([Drop(delay=0.5), Say("yes", delay=1)]))


def reset(rig):
    rig.misbehave(Drop)


def garbage(rig):
    rig.misbehave(lambda: Fail(rig.random.choice([200, 200, 400, 502]), rig.random.choice(GARBAGE)))


def killed_worker(rig, mode="local"):
    process = rig.start(rig.random.choice(["w:python", "w:node"]), "--sandbox", mode)
    workers = rig.wait_for(lambda: workers_of(process.pid, mode), process)
    time.sleep(rig.random.uniform(0, 0.7))
    for worker in workers:
        if mode == "docker":
            subprocess.run(["docker", "kill", worker], capture_output=True)
        else:
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
    rig.finish(process)


def killed_container(rig):
    killed_worker(rig, "docker")


def full_disk(rig):
    """As a limit on the size of files, which needs no root."""
    size = rig.random.choice([0, 100, 1000, 5000])
    limit = resource.RLIMIT_FSIZE, (size, size)
    # A cut-off bytecode file would outlast the run.
    env = {"PYTHONDONTWRITEBYTECODE": "1"}
    rig.finish(rig.start(env=env, preexec_fn=lambda: resource.setrlimit(*limit)))


def killed_while_writing(rig):
    folder = rig.repo.root / ".evalbot" / rig.random.choice(["runs", "traces", "cache"])
    before = set(folder.glob("*"))
    process = rig.start("w:ask")
    rig.wait_for(lambda: folder.exists() and len(os.listdir(folder)) > len(before), process)
    process.kill()
    rig.finish(process)


def killed_with_containers(rig):
    process = rig.start("w:python", "--sandbox", "docker")
    named = ("ps", "-aq", "--filter", f"name=^evalbot-.*-{process.pid}-")
    rig.wait_for(lambda: docker(*named), process)
    process.kill()
    rig.finish(process)
    rig.finish(rig.start("w/python/failed", "--sandbox", "docker"))
    assert not docker(*named)


def two_at_once(rig):
    for process in [rig.start("w:ask"), rig.start("w:ask")]:
        assert rig.finish(process)["totals"]["error"] == 0


FAULTS = {
    fault.__name__: fault
    for fault in (
        stall,
        reset,
        garbage,
        killed_worker,
        killed_container,
        full_disk,
        killed_while_writing,
        killed_with_containers,
        two_at_once,
    )
}
