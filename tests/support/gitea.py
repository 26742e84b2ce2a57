"""A real Gitea on loopback. The tests stand in for its runner, and get real events and tokens."""

import base64
import contextlib
import itertools
import json
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import requests

from tests.support import needs
from tests.support.repos import Repo

OWNER = "maintainer"
PATIENCE_SECONDS = 120

# Nothing here reaches beyond loopback.
_SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {work}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {work}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 3
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[webhook]
ALLOWED_HOST_LIST = loopback
[actions]
ENABLED = true
DEFAULT_ACTIONS_URL = self
"""


def until(ask, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := ask()):
        assert time.monotonic() < deadline, f"Gitea never had {what}"
        time.sleep(0.2)
    return found


class Gitea:
    def __enter__(self):
        program = needs.gitea()
        with contextlib.ExitStack() as stack:
            # Gitea refuses to be root, and another user can enter neither pytest's folder nor ours.
            work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evalbot-gitea-")))
            user = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            self.url = f"http://127.0.0.1:{port}"
            self._password, self._numbers = secrets.token_hex(8), itertools.count(1)
            (work / "app.ini").write_text(_SETTINGS.format(user=user.pw_name, work=work, port=port))
            gitea = [shutil.copy(program, work), "-w", work, "-c", work / "app.ini"]
            how = {"cwd": work, "env": {"PATH": os.environ["PATH"], "HOME": str(work)}}
            if os.getuid() == 0:
                how |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
                for path in (work, work / "app.ini"):
                    os.chown(path, user.pw_uid, user.pw_gid)
            log = stack.enter_context(open(work / "output", "wb"))
            server = subprocess.Popen([*gitea, "web"], stdout=log, stderr=log, **how)
            stack.callback(server.wait)
            stack.callback(server.kill)
            until(lambda: self._is_up(server, work / "output"), "started")
            admin = ["--username", "root", "--email", "root@example.invalid", "--admin"]
            admin += ["--password", self._password, "--must-change-password=false"]
            subprocess.run(
                [*gitea, "admin", "user", "create", *admin], stdout=log, check=True, **how
            )
            self.tokens = {}
            self._sign_in("root")
            self.add_user(OWNER)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _is_up(self, server, output):
        assert server.poll() is None, output.read_text()
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/api/v1/version", timeout=PATIENCE_SECONDS).ok

    def _sign_in(self, login):
        wanted = {"name": "tests", "scopes": ["all"]}
        url, auth = f"{self.url}/api/v1/users/{login}/tokens", (login, self._password)
        self.tokens[login] = _answer(requests.post(url, json=wanted, auth=auth))["sha1"]

    def add_user(self, login):
        if login not in self.tokens:
            facts = {"username": login, "email": f"{login}@example.invalid"}
            facts |= {"password": self._password, "must_change_password": False}
            self.api("POST", "admin/users", facts, by="root")
            self._sign_in(login)
        return login

    def send(self, verb, path, body=None, by=OWNER):
        headers = {"Authorization": f"token {self.tokens[by]}"}
        return requests.request(verb, f"{self.url}/api/v1/{path}", json=body, headers=headers)

    def api(self, verb, path, body=None, by=OWNER):
        return _answer(self.send(verb, path, body, by))

    def project(self, folder, files, *, name=None, private=True):
        return Project(self, name or f"shop-{next(self._numbers)}", folder, files, private)


class Project:
    """A repository on Gitea with a runner of its own, and its owner's clone."""

    def __init__(self, gitea, name, folder, files, private):
        self.gitea, self.name, self._folder = gitea, f"{OWNER}/{name}", folder
        self.url = f"{gitea.url}/{self.name}"
        gitea.api("POST", "user/repos", {"name": name, "private": private})
        self.clone = Repo(folder / "clone")
        self.clone.commit(files)
        self.push("main")
        token = self.api("POST", "actions/runners/registration-token")["token"]
        self._runner = {}
        facts = {"name": "tests", "token": token, "version": "1", "labels": ["ubuntu-latest"]}
        runner = self._as_runner("Register", facts)["runner"]
        self._runner = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}

    def api(self, verb, path, body=None, by=OWNER):
        return self.gitea.api(verb, f"repos/{self.name}/{path}".rstrip("/"), body, by)

    def git(self, *arguments, by=OWNER):
        return self.clone.git(*lending(self.gitea.tokens[by]), *arguments)

    def push(self, *refs, by=OWNER):
        self.git("push", self.url, *refs, by=by)

    def fetch(self, ref):
        self.git("fetch", self.url, ref)
        return self.clone.git("rev-parse", "FETCH_HEAD")

    def commit_on(self, branch, files):
        """A branch that does not exist starts from main."""
        is_there = self.git("ls-remote", self.url, f"refs/heads/{branch}")
        self.clone.git("switch", "--detach", self.fetch(branch if is_there else "main"))
        sha = self.clone.commit(files)
        self.push(f"{sha}:refs/heads/{branch}")
        return sha

    def open_pull(self, branch, files, title="A change"):
        self.commit_on(branch, files)
        return self.api("POST", "pulls", {"head": branch, "base": "main", "title": title})["number"]

    def merge(self, number):
        """Gitea asks for another try until it has checked that the branch merges."""
        path = f"repos/{self.name}/pulls/{number}/merge"
        until(lambda: self.gitea.send("POST", path, {"Do": "merge"}).ok, f"merged #{number}")

    def comment(self, number, body, by=OWNER):
        return self.api("POST", f"issues/{number}/comments", {"body": body}, by)

    def comments(self, number):
        return [comment["body"] for comment in self.api("GET", f"issues/{number}/comments")]

    def status(self, number):
        head = self.api("GET", f"pulls/{number}")["head"]["sha"]
        listed = self.api("GET", f"commits/{head}/status")["statuses"] or []
        return next((status for status in listed if status["context"] == "evalbot"), None)

    def task(self, event):
        """The next job that Gitea starts for that event. Those before it end as skipped."""
        while True:
            task = until(lambda: self._as_runner("FetchTask", {}).get("task"), f"a `{event}` job")
            if task["context"]["event_name"] == event:
                return task
            self.finish(task, "SKIPPED")

    def finish(self, task, result):
        self._as_runner("UpdateTask", {"state": {"id": task["id"], "result": f"RESULT_{result}"}})

    def _as_runner(self, method, body):
        url = f"{self.gitea.url}/api/actions/runner.v1.RunnerService/{method}"
        return _answer(requests.post(url, json=body, headers=self._runner))


def lending(token):
    """Options with which one git command signs in."""
    secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    return "-c", f"http.extraheader=Authorization: Basic {secret}"


def _answer(response):
    assert response.ok, (response.request.method, response.url, response.status_code, response.text)
    return json.loads(response.content or "null")
