"""Without Docker, `auto` runs code only where it cannot touch what is the user's.

Every file, server and process that the code aims at is one that the test made.
"""

import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.sandbox.helpers import only

# Becomes evalbot, to which Landlock seems absent, as on macOS or an old Linux.
WITHOUT_LANDLOCK = """
import errno, os, sys
from evalbot.sandbox.workers.python import kernel as k
k._call(k._libc.prctl, k._SET_NO_NEW_PRIVS, 1, 0, 0, 0)
k.filter_calls([
    (k._LOAD, 0, 0, k._NUMBER),
    (k._IF_EQUAL, 0, 1, k._CREATE_RULESET),
    (k._RETURN, 0, 0, k._FAIL_WITH | errno.ENOSYS),
    (k._RETURN, 0, 0, k._ALLOW),
])
os.execv(sys.executable, [sys.executable, "-m", "evalbot", *sys.argv[1:]])
"""
GIVES_UP = "`--sandbox local`, which gives up the sandbox: the code runs as you"
# Past the guard that `local` has too, which sees only Python's own calls.
LIBC = "import ctypes, os, struct\nlibc = ctypes.CDLL(None, use_errno=True)\n"


@pytest.fixture
def no_engine(tmp_path):
    return {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "app.db")) as db:
        db.executescript("create table orders (id); insert into orders values (1), (2)")
    return path


def rows(database):
    with closing(sqlite3.connect(database)) as db:
        return db.execute("select count(*) from orders").fetchone()[0]


def one_step(repo, step):
    evaluated = {"step": "s", "expect": [{"equals": "done"}]}
    return repo.write({"workflows/w.yaml": {"steps": {"s": step}}, "evals/w/e.yaml": evaluated})


def deleting(database):
    code = f"""
import sqlite3
with sqlite3.connect({str(database)!r}) as db:
    db.execute("delete from orders")
return "done"
"""
    return {"kind": "python", "code": code}


def without_landlock(repo, environ, *arguments):
    command = [sys.executable, "-c", WITHOUT_LANDLOCK, *arguments, "--json"]
    done = subprocess.run(command, cwd=repo.root, env=os.environ | environ, capture_output=True)
    return done.returncode, json.loads(done.stdout)


def test_a_real_table_keeps_its_rows(repo, database, no_engine):
    one_step(repo, deleting(database))
    assert "unable to open database file" in repo.run(env=no_engine).only["reason"]
    assert rows(database) == 2
    # That is what the flag gives up.
    assert repo.run("--sandbox", "local").code == 0
    assert rows(database) == 0


def test_where_the_kernel_confines_nothing_python_is_an_error(repo, database, no_engine):
    code, report = without_landlock(one_step(repo, deleting(database)), no_engine, "run")
    assert (code, rows(database)) == (3, 2)
    assert "cannot confine Python" in report["evals"][0]["reason"]
    assert GIVES_UP in report["evals"][0]["reason"]


def test_there_javascript_gets_quickjs_although_node_is_installed(repo, tmp_path, no_engine):
    (mine := tmp_path / "mine.txt").write_text("done")
    step = {"kind": "javascript", "code": f"return require('fs').readFileSync('{mine}', 'utf8')"}
    code, report = without_landlock(one_step(repo, step), no_engine, "run")
    assert code == 3
    assert GIVES_UP in report["evals"][0]["reason"]


def test_there_the_starter_and_the_demo_still_run(repo, no_engine):
    repo.evalbot("init")
    code, report = without_landlock(repo, no_engine, "run")
    assert (code, report["totals"]["passed"]) == (0, 1)
    assert "Code runs locally, in QuickJS, because no Docker engine answers." in report["warnings"]
    assert without_landlock(repo, no_engine, "demo")[0] == 0


@pytest.mark.parametrize("mode", ["auto", "docker"])
def test_own_code_is_told_what_local_gives_up(repo, no_engine, mode):
    one_step(repo, {"kind": "command", "run": "echo done"})
    ran = repo.run("--sandbox", mode, env=no_engine)
    assert ran.code == 3
    assert GIVES_UP in ran.only["reason"]


def test_the_checkout_is_unreadable_but_for_its_node_modules(repo, no_engine):
    code = f"""
        const require_ = require("module").createRequire("{repo.root}/");
        try {{ return require_("./settings.json") }} catch {{ return require_("library") }}
    """
    one_step(repo, {"kind": "javascript", "code": code})
    repo.write({"package.json": {"name": "app"}, "settings.json": '"leaked"'})
    repo.write({"node_modules/library/index.js": "module.exports = 'done'"})
    assert repo.run(env=no_engine).only["output"] == "done"


@only("auto")
def test_a_users_file_cannot_be_read_or_listed(box, tmp_path):
    (mine := tmp_path / ".env").write_text("KEY=1")
    read = f"require('fs').readFileSync('{mine}')", f"open('{mine}')"
    listed = f"require('fs').readdirSync('{tmp_path}')", f"import os; os.listdir('{tmp_path}')"
    for code in (read, listed):
        assert "permission denied" in box.error(*code).lower()


@only("auto")
def test_evalbots_own_environment_cannot_be_read(box):
    path = f"/proc/{os.getpid()}/environ"
    error = box.error(f"require('fs').readFileSync('{path}')", f"open('{path}')")
    assert "permission denied" in error.lower()


@only("auto-python")
@pytest.mark.parametrize(
    "call",
    [
        "libc.open(path, os.O_WRONLY | os.O_TRUNC)",
        "libc.truncate(path, 0)",
        "libc.unlink(path)",
        "libc.rename(path, b'taken')",
        "libc.link(path, b'linked')",
        "libc.mkdir(path + b'.d', 0o700)",
        "libc.chmod(path, 0)",
        "libc.utime(path, struct.pack('qq', 1, 1))",
        "libc.system(b'rm ' + path)",
    ],
)
def test_native_code_cannot_change_a_users_file(box, tmp_path, call):
    (mine := tmp_path / "mine.txt").write_text("mine")
    before = mine.stat()
    box.value(f"{LIBC}path = {bytes(mine)!r}\nreturn {call}")
    assert (list(tmp_path.iterdir()), mine.stat()) == ([mine], before)


@only("auto-python")
@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_native_code_gets_no_socket(box, family, kind):
    assert box.value(f"{LIBC}return libc.socket({family}, {kind}, 0)") == -1


@only("auto-python")
def test_another_process_cannot_be_signalled(box):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert "PermissionError" in box.error(f"import os; os.kill({other.pid}, 9)")
    assert other.returncode == 0


@only("auto-python")
def test_ordinary_python_works_confined(box):
    code = """
import asyncio, mimetypes, pathlib, shutil, sqlite3
import tempfile, uuid, zoneinfo, yaml
with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "a").write_text("a: 1")
    copied = yaml.safe_load(open(shutil.copy2(f"{folder}/a", f"{folder}/b")))
    sqlite3.connect(f"{folder}/db").executescript("create table t (a); insert into t values (1)")
return [
    copied,
    asyncio.run(asyncio.to_thread(len, uuid.uuid4().hex)),
    str(zoneinfo.ZoneInfo("Asia/Tokyo")),
    mimetypes.guess_type("a.png")[0],
]
"""
    assert box.value(code) == [{"a": 1}, 32, "Asia/Tokyo", "image/png"]
