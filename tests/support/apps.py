"""A repository with one own-code step, and an eval for each of its inputs."""

import json
import os
import shutil
import sys
import textwrap

from tests.support.needs import docker_image, lacking
from tests.support.repos import settings

SUCCEEDS = [{"status": "succeeded"}]


class App:
    def __init__(self, repo, mode):
        self.repo = repo
        self.mode = mode
        # One at a time, so that every replay of a run meets the same worker.
        self.settings = settings(concurrency=1)
        self.settings["sandbox"] = {"mode": mode}
        if mode == "docker":
            self.settings["sandbox"]["image"] = docker_image()
        elif not shutil.which("node"):
            lacking("needs Node")
        self.env = {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}

    def uses(self, server, provider="openai", **model):
        entry = settings(server)["models"]["default"] | {"provider": provider} | model
        self.settings["models"][provider] = entry
        return self

    def python(self, source, call="app:run", **step):
        self.repo.write({"app.py": source})
        return self.step(kind="python", call=call, **step)

    def javascript(self, source, call="app.mjs#run", **step):
        self.repo.write({"app.mjs": source})
        return self.step(kind="javascript", call=call, **step)

    def command(self, line, **step):
        return self.step(kind="command", run=textwrap.dedent(line), **step)

    def step(self, **step):
        self.repo.write({"workflows/w.yaml": {"steps": {"s": {"with": "{{ inputs }}"} | step}}})
        return self

    def write(self, *evals):
        shutil.rmtree(self.repo.root / "evals", ignore_errors=True)
        for number, fields in enumerate(evals or [{}]):
            written = {"step": "s", "expect": SUCCEEDS} | fields
            self.repo.write({f"evals/w/{number:02}.yaml": written})
        self.repo.write({"evalbot.yaml": self.settings})

    def results(self, *evals, flags=()):
        """One for each eval, in order."""
        self.write(*evals)
        self.ran = self.repo.run(*flags, env=self.env)
        assert self.ran.code != 2, self.ran.text
        return sorted(self.ran.json["evals"], key=lambda result: result["id"])

    def result(self, **fields):
        return self.results(fields)[0]

    def outputs(self, *evals):
        results = self.results(*evals)
        assert all(result["outcome"] == "passed" for result in results), json.dumps(results)
        return [result["output"] for result in results]

    def output(self, **fields):
        return self.outputs(fields)[0]

    def ends(self, outcome, **fields):
        """The reason."""
        result = self.result(**fields)
        assert result["outcome"] == outcome, json.dumps(result)
        return result["reason"]


def given(name, *values):
    return [{"inputs": {name: value}} for value in values]
