"""`sandbox.services`, with a real Postgres."""

import json
import os

import pytest

from evalbot.loading.loader import Loader
from evalbot.plan.fingerprint import step_fingerprint
from evalbot.repo.repository import Repository
from tests.support.containers import containers_of, docker, eventually
from tests.support.needs import docker_image, postgres_image

# Postgres's own protocol, as the test image has no driver.
APP = """
import socket, struct

def run(sql):
    with socket.create_connection(("db", 5432)) as db, db.makefile("rb") as replies:
        def send(kind, body):
            db.sendall(kind + struct.pack("!I", len(body) + 4) + body)
            while (head := replies.read(5))[:1] != b"Z":
                reply = replies.read(struct.unpack("!I", head[1:])[0] - 4)
                assert head[:1] != b"E", reply
                if head[:1] == b"D":
                    yield reply[6:].decode()
            replies.read(1)
        list(send(b"", b"\\0\\3\\0\\0user\\0shop\\0database\\0postgres\\0\\0"))
        return " ".join(send(b"Q", sql.encode() + b"\\0"))
"""


def web(**keys):
    command = ["python3", "-m", "http.server", "6333", "--directory", "/etc"]
    return {"image": docker_image(), "command": command, "ready": "true"} | keys


def test_each_replay_starts_from_the_seeded_state_and_keeps_its_own(contained):
    contained.settings["concurrency"] = 2
    contained.settings["sandbox"]["timeout"] = 240
    contained.settings["sandbox"]["services"] = {
        "db": {
            "image": postgres_image(),
            "env": {"POSTGRES_USER": "shop"},
            "ready": "pg_isready -h localhost",
            "seed": "psql -U shop -d postgres -v ON_ERROR_STOP=1 -f db/seed.sql",
            "seed_files": ["db"],
        }
    }
    contained.repo.write({"db/seed.sql": "create table t (n text); insert into t values ('seed');"})
    sql = "insert into t values ('{{ inputs.messages[-1].content }}'); select n from t"
    contained.python(APP, **{"with": {"sql": sql}})
    talks = [{"scenario": {"turns": turns}} for turns in (["a", "b"], ["c"], ["d"])]
    texts = [output["text"] for output in contained.outputs(*talks)]
    assert texts == ["seed a b", "seed c", "seed d"]
    assert not containers_of(os.getpid())


def test_the_apps_own_code_can_wait_for_a_service_and_seed_it(contained):
    fetch = "import urllib.request as r; print(r.urlopen('http://store:6333/passwd').status)"
    contained.repo.write({"fetch.py": fetch})
    service = web(ready="python3 fetch.py", seed="echo $WHO >seeded", env={"WHO": "me"})
    contained.settings["sandbox"]["services"] = {"store": service | {"run_in": "app"}}
    assert contained.command("python3 fetch.py; cat seeded").output()["text"] == "200\nme"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"seed": "echo no such table; exit 3"}, "no such table Its seed failed with status 3"),
        ({"command": ["false"], "ready": "false", "run_in": "app"}, "It ended with status 1"),
    ],
)
def test_a_service_that_does_not_start_is_an_error_with_its_log(contained, keys, words):
    contained.settings["sandbox"]["services"] = {"store": web(**keys)}
    reason = " ".join(contained.command("true").ends("error").split())
    assert "the service `store` did not start" in reason
    assert words in reason
    assert not containers_of(os.getpid())


def test_a_service_ends_when_evalbot_is_killed(contained):
    contained.settings["sandbox"]["services"] = {"store": web(ready="false")}
    contained.command("true").write()
    with contained.repo.spawn("run", env=contained.env) as process:
        running = ["ps", "-q", "--filter", f"label=evalbot.sandbox={process.pid}"]
        try:
            eventually(lambda: len(docker(*running).split()) == 2)
            ids = docker(*running).split()
            modes = [
                found["HostConfig"]["NetworkMode"] for found in json.loads(docker("inspect", *ids))
            ]
        finally:
            process.kill()
    assert sorted(mode.partition(":")[0] for mode in modes) == ["container", "none"]
    eventually(lambda: not containers_of(process.pid))


def test_the_local_sandbox_has_no_services(local):
    local.settings["sandbox"]["services"] = {"db": {"image": "any", "ready": "true"}}
    assert "`sandbox.services` need Docker" in local.command("true").ends("error")


@pytest.mark.parametrize("run_in", ["service", "app"])
def test_a_service_and_its_seed_count_in_the_fingerprint(local, run_in):
    def digest(files, **keys):
        service = {"image": "any", "ready": "true", "run_in": run_in, "seed": "python3 seed.py"}
        listed = {"seed_files": ["*.py"]} if run_in == "service" else {}
        local.settings["sandbox"]["services"] = {"db": service | listed | keys}
        local.command("true", watch=["prompt"]).write()
        project = Loader().load(Repository(local.repo.write(files).root).version(None))
        workflow = project.workflows["w"]
        return step_fingerprint(workflow.steps["s"], workflow, project).digest

    first = digest({"seed.py": "import rows", "rows.py": "", "prompt": ""})
    assert digest({"README.md": "unrelated"}) == first
    assert len({first, digest({}, image="other"), digest({"rows.py": "ROWS = 1"})}) == 3
