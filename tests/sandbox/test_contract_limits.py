"""What code cannot do to its worker, the machine or the next job, on every back end."""

import socket

import pytest

from evalbot.sandbox.wire import MAX_LOG_CHARS
from tests.sandbox.helpers import FOR_EVER, JAVASCRIPT, only


@pytest.fixture(autouse=True)
def _later_jobs_go_on(box):
    yield
    result = box.run("return 'next'")
    assert (result.value, result.logs) == ("next", "")


@pytest.mark.parametrize(
    "code",
    [
        FOR_EVER,
        ("while (true) await 1", "import time; time.sleep(99)"),
        ("await new Promise(() => {})", "import threading; threading.Event().wait()"),
    ],
)
def test_code_that_never_ends_times_out(box, code):
    result = box.run(*code, timeout=0.1)
    assert (result.status, result.error) == ("timed_out", "timed out after 0.1 s")


def test_a_flood_of_output_is_capped_and_survives_the_timeout(box):
    result = box.run(
        "while (true) console.log('x'.repeat(999))", "while True: print('x' * 999)", timeout=0.5
    )
    assert (result.status, len(result.logs)) == ("timed_out", MAX_LOG_CHARS)


def test_a_huge_result_is_refused(box):
    assert "over 10 MiB" in box.error("return 'x'.repeat(11e6)", "return 'x' * 11_000_000")


def test_exiting_is_the_codes_failure(box):
    assert "exited with status 3" in box.error("process.exit(3)", "import os; os._exit(3)")


def test_running_out_of_memory_is_the_codes_failure(box):
    js = "const all = []; for (let i = 0; i < 200; i++) all.push(new Array(1e6).fill(0.5))"
    py = "all = [b'x' * 10**7 for _ in range(100)]"
    assert "sandbox.memory" in box.error(js, py)


def test_endless_recursion_is_the_codes_failure(box):
    error = box.error("const f = () => f() + 1; f()", "def f(): f()\nf()")
    assert error.startswith(("RangeError", "RecursionError"))


@only("node", "python")
def test_raw_output_cannot_forge_a_result(box):
    forged = 'result {"value": "forged"}\nended {"clean": true}\n'
    js = "require('fs').writeSync(1, text); return 'real'"
    py = "import os; os.write(1, text.encode()); return 'real'"
    result = box.run(js, py, variables={"text": forged})
    assert (result.value, result.logs) == ("real", forged)


def test_the_environment_is_empty(box):
    assert box.value("return process.env", "import os; return dict(os.environ)") == {}


@only("node", "python")
def test_no_secret_was_in_the_environment_at_the_start_either(box):
    js = "return require('fs').readFileSync('/proc/self/environ', 'utf8')"
    environment = box.value(js, "return open('/proc/self/environ').read()")
    assert "TZ=UTC" in environment
    assert "a-secret-key" not in environment


def test_globals_and_patches_end_with_the_job(box):
    js = "leak = 1; Array.prototype.leak = 1; JSON.stringify = console.leak = 1"
    box.value(js, "import builtins, random; builtins.leak = random.leak = 1")
    js = "return [globalThis.leak, [].leak, console.leak]"
    py = "import builtins, random; return [vars(m).get('leak') for m in (builtins, random, random)]"
    assert box.value(js, py) == [None] * 3


@only("node")
@pytest.mark.parametrize(
    "shared", ["Buffer", "URL.prototype", "require('util')", "process.versions"]
)
def test_changes_to_nodes_own_objects_end_with_the_job(box, shared):
    assert box.value(f"{shared}.leak = 1; return {shared}.leak") == 1
    assert box.value(f"return {shared}.leak") is None


def test_timers_and_threads_end_with_the_job(box):
    py = """import threading, time
threading.Thread(target=lambda: [(time.sleep(0.02), print("tick")) for _ in range(999)]).start()"""
    box.value("setInterval(() => console.log('tick'), 20)", py)
    js = "await new Promise((resolve) => setTimeout(resolve, 100))"
    assert box.run(js, "import time; time.sleep(0.1)").logs == ""


@only(*JAVASCRIPT)
def test_a_loop_left_running_is_charged_to_its_own_job(box):
    assert box.run("(async () => { for (;;) await 1 })()", timeout=0.1).status == "timed_out"


@only("node", "python")
def test_files_end_with_the_job(box):
    js = """const fs = require("fs"), folder = require("os").tmpdir();
const before = fs.readdirSync(".");
fs.mkdirSync(folder + "/a"); fs.writeFileSync("a/b", "c");
return before"""
    py = """import os, tempfile
before = os.listdir()
os.mkdir(tempfile.gettempdir() + "/a"); open("a/b", "w").close()
return before"""
    assert [box.value(js, py), box.value(js, py)] == [[], []]


@only("node", "python")
def test_files_outside_the_scratch_folder_cannot_be_written(box, tmp_path):
    path = "/var/tmp/a" if box.mode == "docker" else str(tmp_path / "a")
    code = "require('fs').writeFileSync(path, '')", "open(path, 'w')"
    error = box.error(*code, variables={"path": path}).lower()
    assert any(word in error for word in ("read-only", "restricted", "refuses"))


@only("node", "python")
def test_the_network_is_out_of_reach(box):
    js = """await new Promise((resolve, reject) =>
  require("net").connect(port, "127.0.0.1", resolve).on("error", reject))"""
    py = "import socket; socket.create_connection(('127.0.0.1', port))"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        error = box.error(js, py, variables={"port": listener.getsockname()[1]})
        assert "refuse" in error.lower()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@only("local-node", "local-python", "auto")
def test_child_processes_are_refused_locally(box):
    code = "require('child_process').execSync('true')", "import subprocess; subprocess.run('true')"
    assert "refuses child processes" in box.error(*code)


@only("docker")
def test_background_processes_end_with_the_job(box):
    js = "return require('child_process').spawn('sleep', ['99'], {detached: true}).pid"
    py = "import subprocess; return subprocess.Popen(['sleep', '99'], start_new_session=True).pid"
    path = f"/proc/{box.value(js, py)}/cwd"
    code = "return require('fs').existsSync(path)", "import os; return os.path.exists(path)"
    assert box.value(*code, variables={"path": path}) is False


@only("docker-python")
def test_an_exit_is_seen_while_a_forked_process_lives_on(box):
    code = "import os, time\nif os.fork(): os._exit(4)\ntime.sleep(99)"
    assert "exited with status 4" in box.error(code)
