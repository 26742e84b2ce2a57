"""Real git repositories in temporary folders, and evalbot run on them as a user would."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from evalbot import cli

GIT_ENVIRON = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    # Each commit and fetch would start another process.
    "GIT_CONFIG_PARAMETERS": "'maintenance.auto=false'",
    # A test may set this for evalbot, in whose process the fake GitHub runs git too.
    "GIT_TEST_ASSUME_DIFFERENT_OWNER": "0",
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def evals(self):
        """The report's evals, by the last part of their id and then any case."""
        return {
            e["id"].rpartition("/")[2] + (f"#{e['case']}" if e["case"] else ""): e
            for e in self.json["evals"]
        }

    @property
    def only(self):
        [result] = self.json["evals"]
        return result


class Repo:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-b", "main")

    def git(self, *arguments):
        done = subprocess.run(
            ["git", *arguments], cwd=self.root, env=os.environ | GIT_ENVIRON, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def write(self, files):
        """Text is dedented, a mapping or list is written as JSON, and None deletes the file."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
                continue
            if isinstance(content, dict | list):
                content = json.dumps(content, indent=1, ensure_ascii=False)
            if isinstance(content, str):
                content = textwrap.dedent(content).lstrip("\n").encode()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return self

    def read(self, name):
        return (self.root / name).read_text()

    def replace(self, name, old, new):
        assert old in self.read(name)
        (self.root / name).write_text(self.read(name).replace(old, new))
        return self

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", "change")
        return self.git("rev-parse", "HEAD")

    def evalbot(self, *arguments, env=None):
        """In this process, which saves each test the imports."""
        before = os.getcwd()
        try:
            with CliRunner(env=env).isolation() as (out, err, _):
                code = cli.exit_code_of(["-C", str(self.root), *map(str, arguments)])
                sys.stdout.flush()
                sys.stderr.flush()
                return Ran(code, out.getvalue().decode(), err.getvalue().decode())
        finally:
            os.chdir(before)

    def run(self, *arguments, **options):
        return self.evalbot("run", "--json", *arguments, **options)

    def check(self, *arguments, **options):
        """The working tree against the last commit."""
        return self.evalbot("check", "--base", "HEAD", "--json", *arguments, **options)

    def spawn(self, *arguments, env=None, **options):
        command = [sys.executable, "-m", "evalbot", *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.root, env=os.environ | (env or {}), **options)


def settings(server=None, **more):
    """evalbot.yaml for the local sandbox and, if given, a model server on loopback."""
    model = {"model": "test", "price": {"input": 1, "output": 2}}
    models = {"default": model | {"base_url": server.url}} if server else {}
    return {"models": models, "sandbox": {"mode": "local"}} | more
