"""Runs evals that are named after their right outcome, and holds each run to that."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress

from evalbot.records.store.runs import Store
from evalbot.records.store.trace_files import stored_traces
from tests.support.containers import docker, eventually, workers_of
from tests.support.faults.forked import Forked
from tests.support.repos import Repo, settings

HANG_SECONDS = 60
EXPECT = {
    "passed": {"path": "text", "equals": "yes"},
    "failed": {"path": "text", "equals": "no"},
    # The next two are what a fault that is taken for an answer would turn green.
    "failed-negated": {"path": "text", "equals": "yes", "not": True},
    "failed-status": {"status": "failed"},
}


class Rig:
    """One round: a new repository, and the faults that `seed` draws."""

    def __init__(self, folder, server, image, seed):
        self.folder, self.server, self.image = folder, server, image
        self.repo, self.random = Repo(folder / "repo"), random.Random(seed)
        self.outcomes = Counter()
        # A killed run leaves its scratch folders.
        self.env = {"TMPDIR": tempfile.mkdtemp(dir=folder)}
        self.env["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
        self._stored, self._processes = set(), []

    def suffer(self, fault):
        self.server.respond = "yes"
        self.server.requests.clear()
        try:
            fault(self)
            self._check_records()
            if self.image:
                eventually(lambda: not self._containers())
        finally:
            for process in self._processes:
                process.kill()
                process.join()
            for container in self._containers() if self.image else ():
                subprocess.run(["docker", "rm", "--force", container], capture_output=True)

    def write(self, steps, names=tuple(EXPECT), mode="local", services=None, **more):
        """Each step gets an eval for each of `names`."""
        sandbox = {"mode": mode, "image": self.image} | ({"services": services} if services else {})
        config = settings(self.server, concurrency=4, sandbox=sandbox) | more
        self.repo.write({"evalbot.yaml": config, "workflows/w.yaml": {"steps": steps}})
        for step in steps:
            for name in names:
                spec = {"step": step, "expect": [EXPECT[name]]}
                self.repo.write({f"evals/w/{step}/{name}.yaml": spec})

    def some_evals(self, count=1):
        return self.random.sample(list(EXPECT), count)

    def run(self, *arguments):
        """In this process, where a time limit can be shortened."""
        ran = self.repo.run(*arguments, env=self.env)
        return self._judge(ran.code, ran.out, ran.err)

    def start(self, *arguments, command="run", file_size=None):
        arguments = command, "--json", *arguments
        self._processes.append(Forked(self.repo.root, arguments, self.env, file_size))
        return self._processes[-1]

    def finish(self, process):
        try:
            out, err = process.communicate(timeout=HANG_SECONDS)
        except TimeoutError:
            raise AssertionError("it hung") from None
        if process.exitcode == -signal.SIGKILL:
            self.outcomes["killed"] += 1
            return None
        return self._judge(process.exitcode, out, err)

    def wait_for(self, find, process, every=0.0002):
        while process.is_alive():
            if found := find():
                return found
            time.sleep(every)
        return ()

    def kill_workers(self, process, mode):
        for worker in workers_of(process.pid, mode):
            if mode == "docker":
                subprocess.run(["docker", "kill", worker], capture_output=True)
            else:
                with suppress(ProcessLookupError):
                    os.kill(worker, signal.SIGKILL)

    def _judge(self, code, out, err):
        assert "Traceback" not in err, err
        assert code in (0, 1, 3), out + err
        report = json.loads(out)
        assert report["evals"], report
        for result in report["evals"]:
            right = result["id"].rpartition("/")[2].partition("-")[0]
            assert result["outcome"] in (right, "error"), result
            assert code or result["outcome"] == "passed", result
            self.outcomes["error" if result["outcome"] == "error" else "right"] += 1
        if not any("not stored" in warning for warning in report["warnings"]):
            self._stored.add(report["id"])
        return report

    def _check_records(self):
        store = Store(self.repo.root)
        reports = store.reports()
        assert store.warnings == []
        assert self._stored <= {report.id for report in reports}
        for report in (report for report in reports if report.command == "run"):
            assert len(list(stored_traces(self.repo.root, report))) == len(report.evals)
        for reply in self.repo.root.glob(".evalbot/cache/[!.]*"):
            json.loads(reply.read_bytes())

    def _containers(self):
        """Those of this round alone: other runs may share the engine."""
        ours = {str(process.pid) for process in self._processes} | {str(os.getpid())}
        listed = docker("ps", "-a", "--format", '{{.ID}} {{.Label "evalbot.sandbox"}}')
        pairs = (line.partition(" ") for line in listed.splitlines())
        return {container for container, _, pid in pairs if pid in ours}
