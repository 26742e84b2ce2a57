"""A real Gitea on loopback. The tests stand in for its runner, and get real events and tokens."""

import base64
import contextlib
import fcntl
import json
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import requests

from tests.support import needs
from tests.support.github_events import Event
from tests.support.repos import Repo
from tests.support.runner import Job

OWNER, WRITER, READER = "maintainer", "writer", "reader"
# Those that the manual asks for. The writer's token has no more.
BOT_SCOPES = ["write:repository", "write:issue", "read:user"]
PATIENCE_SECONDS = 120

_LOCKS = "gitea-starting", "gitea-in-use"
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


@contextlib.contextmanager
def shared_gitea(folder):
    """One server for the processes that name this folder. Whoever starts it waits for the rest."""
    program, state = needs.gitea(), folder / "gitea.json"
    with contextlib.ExitStack() as stack:
        starting, using = (stack.enter_context(open(folder / name, "w")) for name in _LOCKS)
        fcntl.flock(starting, fcntl.LOCK_EX)
        if not state.exists():
            gitea = stack.enter_context(_running(program))
            state.write_text(json.dumps([gitea.url, gitea.tokens]))
            stack.callback(state.unlink)
            stack.callback(fcntl.flock, using, fcntl.LOCK_EX)
        fcntl.flock(using, fcntl.LOCK_SH)
        fcntl.flock(starting, fcntl.LOCK_UN)
        yield Gitea(*json.loads(state.read_text()))


@contextlib.contextmanager
def _running(program):
    # Gitea refuses to be root, and another user may enter neither pytest's folder nor ours.
    with tempfile.TemporaryDirectory(prefix="evalbot-gitea-") as work:
        user = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        settings, output = Path(work, "app.ini"), Path(work, "output")
        settings.write_text(_SETTINGS.format(user=user.pw_name, work=work, port=port))
        command = [shutil.copy(program, work), "-w", work, "-c", settings]
        how = {"cwd": work, "env": {"PATH": os.environ["PATH"], "HOME": work}}
        if os.getuid() == 0:
            how |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (work, settings):
                os.chown(path, user.pw_uid, user.pw_gid)
        gitea = Gitea(f"http://127.0.0.1:{port}", {})

        def is_up():
            assert server.poll() is None, output.read_text()
            with contextlib.suppress(requests.ConnectionError):
                return requests.get(f"{gitea.url}/api/v1/version").ok

        with output.open("wb") as log:
            server = subprocess.Popen([*command, "web"], stdout=log, stderr=log, **how)
        try:
            until(is_up, "started")
            _add_people(gitea, command, how)
            yield gitea
        finally:
            server.kill()
            server.wait()


def _add_people(gitea, command, how):
    password = secrets.token_hex(8)
    admin = ["--username", "root", "--email", "root@example.invalid", "--password", password]
    admin += ["--admin", "--must-change-password=false"]
    subprocess.run([*command, "admin", "user", "create", *admin], check=True, **how)
    for login in ("root", OWNER, WRITER, READER):
        if login != "root":
            facts = {"username": login, "email": f"{login}@example.invalid", "password": password}
            gitea.api("POST", "admin/users", facts | {"must_change_password": False}, by="root")
        scopes = BOT_SCOPES if login == WRITER else ["all"]
        url, wanted = f"{gitea.url}/api/v1/users/{login}/tokens", {"name": "t", "scopes": scopes}
        made = requests.post(url, json=wanted, auth=(login, password))
        gitea.tokens[login] = _answer(made)["sha1"]


class Gitea:
    def __init__(self, url, tokens):
        self.url, self.tokens = url, tokens

    def send(self, verb, path, body=None, by=OWNER):
        headers = {"Authorization": f"token {self.tokens[by]}"}
        return requests.request(verb, f"{self.url}/api/v1/{path}", json=body, headers=headers)

    def api(self, verb, path, body=None, by=OWNER):
        return _answer(self.send(verb, path, body, by))


class Project:
    """A repository on Gitea with a runner of its own, pushed from `clone` in the folder."""

    def __init__(self, gitea, folder, *, name=None, private=True):
        name = name or f"shop-{secrets.token_hex(3)}"
        self.gitea, self.name, self._folder = gitea, f"{OWNER}/{name}", folder
        self.url = f"{gitea.url}/{self.name}"
        gitea.api("POST", "user/repos", {"name": name, "private": private})
        for login, permission in ((WRITER, "write"), (READER, "read")):
            self.api("PUT", f"collaborators/{login}", {"permission": permission})
        self.clone = Repo(folder / "clone")
        self.push("main")
        until(lambda: not self.api("GET", "")["empty"], "taken in the first push")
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

    def job(self, event, is_wanted=lambda payload: True):
        """The next job that Gitea starts for that event. Those before it are left unfinished."""
        while True:
            task = until(lambda: self._as_runner("FetchTask", {}).get("task"), f"a `{event}` job")
            if task["context"]["event_name"] == event and is_wanted(task["context"]["event"]):
                return GiteaJob(self._folder / f"job-{task['id']}", self, task)

    def finish(self, task, result):
        now = datetime.now(UTC).isoformat()
        state = {"id": task["id"], "result": f"RESULT_{result}", "stoppedAt": now}
        self._as_runner("UpdateTask", {"state": state})

    def _as_runner(self, method, body):
        url = f"{self.gitea.url}/api/actions/runner.v1.RunnerService/{method}"
        return _answer(requests.post(url, json=body, headers=self._runner))


class GiteaJob(Job):
    """With what Gitea gives a runner, in the variables that a runner makes of it."""

    def __init__(self, folder, project, task):
        self._project, self._task, context = project, task, task["context"]
        self.token = context["token"]
        self.event = Event(context["event_name"], context["event"], context["sha"])
        self._prepare(folder, self.event)
        self.checkout = Repo(folder / "workspace")
        self.checkout.git("remote", "add", "origin", project.url)
        self.checkout.git(*lending(self.token), "fetch", "--depth=1", "origin", context["sha"])
        self.checkout.git("checkout", "--detach", "FETCH_HEAD")
        names = "api_url", "server_url", "repository", "run_id", "run_number", "run_attempt"
        self.variables |= {f"GITHUB_{name.upper()}": context[name] for name in names}

    def upload(self, name, path):
        """The action's step for that refuses any server but github.com."""

    def run(self, **env):
        """Its token ends with it."""
        done = self.evalbot(**{"GITHUB_TOKEN": self.token} | env)
        self._project.finish(self._task, "FAILURE" if done.code else "SUCCESS")
        return done


def lending(token):
    """Options with which one git command signs in."""
    secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    return "-c", f"http.extraheader=Authorization: Basic {secret}"


def _answer(response):
    assert response.ok, (response.request.method, response.url, response.status_code, response.text)
    return json.loads(response.content or "null")
