"""Runs a repository's workflows with act, a real runner, on this machine and with no network."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from tests.support.github_server import TOKEN
from tests.support.github_state import REPOSITORY, RUN_ID
from tests.support.needs import PROJECT

_CHECK_OUT = """
git init --quiet .
git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
header="Authorization: Basic $(printf 'x-access-token:%s' '${{ github.token }}' | base64 -w0)"
git -c http.extraheader="$header" fetch --quiet --depth=1 origin "$GITHUB_SHA"
git checkout --quiet --detach FETCH_HEAD
"""
# GitHub's own actions cannot be fetched. For each: a script, and its outputs.
_STAND_INS = {
    "actions/checkout": (_CHECK_OUT, {}),
    "actions/setup-python": ("true", {"python-path": sys.executable}),
    "actions/cache/restore": ("true", {"cache-primary-key": "${{ inputs.key }}"}),
    "actions/cache/save": ("true", {}),
    "actions/upload-artifact": ('test -e "${{ inputs.path }}"', {}),
    "actions/download-artifact": ("true", {}),
}


class Act:
    def __init__(self, folder, github, wheels):
        self._folder, self._github, self._wheels = folder, github, wheels

    def run(self, event, **secrets):
        """Every workflow of the default branch that the event starts."""
        job = Path(tempfile.mkdtemp(dir=self._folder))
        for name in ("home", "work"):
            (job / name).mkdir()
        (job / "event.json").write_text(json.dumps(event.payload))
        workflows = self._github.origin.root / ".github/workflows"
        variables = {
            "GITHUB_SERVER_URL": self._github.url,
            "GITHUB_API_URL": self._github.api_url,
            "GITHUB_GRAPHQL_URL": f"{self._github.api_url}/graphql",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": RUN_ID,
            "GITHUB_REF": "refs/heads/main",
            # act takes GITHUB_SHA from this.
            "SHA_REF": event.sha,
        }
        secrets["GITHUB_TOKEN"] = TOKEN  # Without it, act would ask `gh` for the developer's.
        command = [os.environ["EVALBOT_TEST_ACT"], event.name, "-W", workflows]
        command += ["-e", job / "event.json", "-P", "ubuntu-latest=-self-hosted"]
        command += ["--action-offline-mode", "--container-daemon-socket", "-"]
        command += ["--action-cache-path", job / "act", "--no-cache-server", "--no-skip-checkout"]
        command += ["--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1"]
        command += [f"--env={name}={value}" for name, value in variables.items()]
        command += [f"--secret={name}={value}" for name, value in secrets.items()]
        command += [f"--local-repository={each}" for each in self._stand_ins(workflows, job)]
        # A job inherits act's whole environment.
        environ = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(job / "home"),
            "ACT_DISABLE_VERSION_CHECK": "1",
            "DOCKER_HOST": f"unix://{job}/none.sock",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": self._wheels,
            "UV_OFFLINE": "1",
            "UV_FIND_LINKS": self._wheels,
        }
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=job / "work", env=environ, **output)

    def _stand_ins(self, workflows, job):
        steps = yaml.safe_load((PROJECT / "action.yml").read_text())["runs"]["steps"]
        for path in workflows.iterdir():
            for definition in yaml.safe_load(path.read_text())["jobs"].values():
                steps += definition["steps"]
        used = [step for step in steps if step.get("uses", "").startswith("actions/")]
        inputs = {name: {"description": name} for step in used for name in step["with"]}
        found = set()
        for name, pin in (step["uses"].split("@") for step in used):
            script, outputs = _STAND_INS[name]
            action = {
                "inputs": inputs,
                "outputs": {key: {"value": value} for key, value in outputs.items()},
                "runs": {"using": "composite", "steps": [{"shell": "bash", "run": script}]},
            }
            (job / name).mkdir(parents=True, exist_ok=True)
            (job / name / "action.yml").write_text(yaml.safe_dump(action))
            repository = "/".join(name.split("/")[:2])
            found.add(f"{repository}@{pin}={job / repository}")
        return found
