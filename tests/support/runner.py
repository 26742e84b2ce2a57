"""A job on an Actions runner: its checkout and variables, and what the runner reads back."""

import base64
import fnmatch
import io
import json
import os
import re
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from tests.support.github_server import TOKEN
from tests.support.github_state import REPOSITORY, RUN_ID
from tests.support.repos import GIT_ENVIRON, Repo


@dataclass
class Command:
    name: str
    properties: dict
    message: str


@dataclass
class Finished:
    code: int
    log: str
    summary: str
    outputs: dict

    @property
    def commands(self):
        """Those in the log that the runner would obey."""
        obeyed, resume = [], None
        for line in re.split(r"\r\n|\r|\n", self.log):
            found = re.match(r"\s*::([\w-]+) ?(.*?)::(.*)", line)
            found = found or re.search(r"##\[([\w.-]+) ?(.*?)\](.*)", line)
            if not found:
                continue
            name, properties, message = found.groups()
            if resume:
                resume = None if name == resume else resume
            elif name == "stop-commands":
                resume = message
            else:
                pairs = (pair.split("=", 1) for pair in properties.split(",") if pair)
                obeyed.append(Command(name, {k: unquote(v) for k, v in pairs}, unquote(message)))
        assert resume is None, "commands were stopped and never resumed"
        return obeyed

    def said(self, level):
        return [command.message for command in self.commands if command.name == level]

    @property
    def report(self):
        return json.loads(Path(self.outputs["json"]).read_text())


class Job:
    def __init__(self, folder, github, event, *, persist_credentials=False):
        self._github = github
        self._prepare(folder, event)
        self.checkout = _check_out(folder / "workspace", github, event.sha, persist_credentials)
        self.variables |= {"GITHUB_API_URL": github.api_url, "GITHUB_SERVER_URL": github.url}

    def _prepare(self, folder, event):
        self.temp = folder / "temp"
        self.temp.mkdir(parents=True, exist_ok=True)
        self._files = folder / "files"
        self._files.mkdir(exist_ok=True)
        (self._files / "event.json").write_text(json.dumps(event.payload))
        self.variables = GIT_ENVIRON | {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_EVENT_NAME": event.name,
            "GITHUB_EVENT_PATH": str(self._files / "event.json"),
            "GITHUB_SHA": event.sha,
            "GITHUB_RUN_ID": str(RUN_ID),
            "GITHUB_RUN_ATTEMPT": "1",
            "GITHUB_WORKSPACE": str(folder / "workspace"),
            "GITHUB_OUTPUT": str(self._files / "output"),
            "GITHUB_STEP_SUMMARY": str(self._files / "summary"),
            "RUNNER_TEMP": str(self.temp),
        }

    def evalbot(self, folder=".", **env):
        """`evalbot github` alone, in this process. None unsets a variable."""
        variables = self.variables | {"GITHUB_TOKEN": TOKEN} | env
        ran = self.checkout.evalbot("-C", self.checkout.root / folder, "github", env=variables)
        done = self.finish_step(ran.code, ran.text)
        if "artifact" in done.outputs:
            self.upload(done.outputs["artifact-name"], done.outputs["artifact"])
        return done

    def upload(self, name, path):
        """As the action does after evalbot's step."""
        self._github.add_artifact(name, {Path(path).name: Path(path).read_bytes()})

    def download(self, pattern, folder):
        for name in fnmatch.filter(self._github.artifacts, pattern):
            zipfile.ZipFile(io.BytesIO(self._github.artifacts[name])).extractall(folder)
        return str(folder)

    def spawn_evalbot(self, **options):
        return self.checkout.spawn(
            "github", env=self.variables | {"GITHUB_TOKEN": TOKEN}, **options
        )

    def finish_step(self, code, log):
        summary, outputs = (self._take(name) for name in ("summary", "output"))
        assert len(summary.encode()) <= 1024 * 1024, "GitHub would drop this summary"
        return Finished(code, log, summary, dict(o.split("=", 1) for o in outputs.splitlines()))

    def _take(self, name):
        path = self._files / name
        text = path.read_text() if path.exists() else ""
        path.write_text("")
        return text


def _check_out(folder, github, sha, persist_credentials):
    """As actions/checkout does by default: one commit, and no branch."""
    shutil.rmtree(folder, ignore_errors=True)
    checkout = Repo(folder)
    secret = base64.b64encode(os.fsencode(f"x-access-token:{TOKEN}")).decode()
    with open(folder / ".git/config", "a") as config:
        config.write(f'[remote "origin"]\nurl = {github.url}/{REPOSITORY}\n')
        config.write("fetch = +refs/heads/*:refs/remotes/origin/*\n")
        if persist_credentials:
            config.write(f'[http "{github.url}/"]\nextraheader = AUTHORIZATION: basic {secret}\n')
    # From disk, which is quicker. evalbot's own fetches go through the server.
    checkout.git("fetch", "--no-tags", "--depth=1", github.origin.root, sha)
    checkout.git("checkout", "--detach", sha)
    return checkout
