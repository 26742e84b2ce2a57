"""Imports are paid for once, and still nothing passes from one replay to the next."""

import pytest

from evalbot.sandbox import sandboxes
from tests.support.apps import given
from tests.support.containers import eventually, processes

THRICE = [{}, {}, {}]


def test_a_python_app_is_imported_once_and_its_state_is_fresh(app):
    source = """
        import os, pathlib, shutil, tempfile
        IMPORT = os.urandom(8).hex()
        calls = []
        def run():
            calls.append(1)
            places = [".", "data", tempfile.gettempdir(), os.path.expanduser("~")]
            seen = [IMPORT, len(calls), os.environ.get("LEFT"), open("data/a.txt").read()]
            seen += [os.path.exists(f"{place}/left") for place in places]
            os.environ["LEFT"] = "1"
            for place in places:
                pathlib.Path(place, "left").touch()
            pathlib.Path("data/a.txt").write_text("new")
            os.remove("app.py")
            os.chdir("data")
            return seen
    """
    app.repo.write({"data/a.txt": "old"})
    first, *later = app.python(source).outputs(*THRICE)
    assert first[1:] == [1, None, "old", False, False, False, False]
    assert later == [first, first]
    assert app.repo.read("data/a.txt") == "old"


def test_a_javascript_apps_state_is_fresh(app):
    source = """
        import fs from "node:fs";
        let calls = 0;
        export function run() {
          const seen = [++calls, fs.readFileSync("data/a.txt", "utf8"), fs.readdirSync("data")];
          fs.writeFileSync("data/a.txt", "new");
          fs.mkdirSync("data/left/over", { recursive: true });
          setInterval(() => {}, 10);
          return seen;
        }
    """
    app.repo.write({"data/a.txt": "old"})
    assert app.javascript(source).outputs(*THRICE) == [[1, "old", ["a.txt"]]] * 3


@pytest.mark.parametrize(
    ("on_import", "on_call", "expected"),
    [
        ("open('made', 'a').write('x')", "open('made').read()", "x"),
        ("file = open('app.py')", "file.read(6)", "import"),
        ("pool = ThreadPoolExecutor(1); pool.submit(int)", "pool.submit(int, 4).result()", 4),
        ("cat = Popen('cat', stdin=-1, stdout=-1)", "cat.communicate(b'a')[0].decode()", "a"),
    ],
)
def test_an_import_with_effects_is_done_again_but_not_its_libraries(
    local, tmp_path, on_import, on_call, expected
):
    (tmp_path / "library.py").write_text("import os\nIMPORT = os.urandom(8).hex()")
    local.env["PYTHONPATH"] = str(tmp_path)
    source = f"""
        import library
        from concurrent.futures import ThreadPoolExecutor
        from subprocess import Popen
        {on_import}
        def run(): return [{on_call}, library.IMPORT]
    """
    first, second, third = local.python(source, timeout=10).outputs(*THRICE)
    assert [first[0], second[0], third[0]] == [expected] * 3
    assert second[1] == third[1]


def test_an_import_sees_each_evals_own_environment(local, monkeypatch):
    monkeypatch.setattr(sandboxes, "MOST_IDLE_POOLS", 1)
    source = "import os\nTEAM = os.environ['TEAM']\ndef run(team): return TEAM"
    local.python(source, env={"TEAM": "{{ inputs.team }}"})
    assert local.outputs(*given("team", *"abca")) == [*"abca"]


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_an_import_counts_against_no_limit_of_the_steps(local, language):
    if language == "python":
        local.python("import time\ntime.sleep(1.5)\ndef run(): return 1", timeout=1)
    else:
        source = "await new Promise((go) => setTimeout(go, 1500)); export const run = () => 1"
        local.javascript(source, timeout=1)
    assert local.output(expect=[{"max_seconds": 1}]) == 1


@pytest.mark.parametrize("language", ["python", "javascript", "command"])
def test_background_processes_end_with_their_replay(contained, language):
    line = "cat /proc/[0-9]*/comm | grep -c sleep; setsid sleep 100 >/dev/null 2>&1 &"
    if language == "python":
        contained.python(f"import subprocess\ndef run(): return subprocess.getoutput({line!r})")
    elif language == "javascript":
        source = f"export const run = () => String(cp.execSync({line!r})).trim()"
        contained.javascript(f"import cp from 'child_process'; {source}")
    else:
        contained.command(line)
    outputs = contained.outputs(*THRICE)
    assert [o["text"] if language == "command" else o for o in outputs] == ["0"] * 3


@pytest.mark.parametrize("language", ["python", "command"])
def test_no_local_process_outlives_the_run(local, language):
    if language == "python":
        run = "[os.getpid(), os.getppid(), subprocess.Popen(['sleep', '100']).pid]"
        pids = local.python(f"import os, subprocess\ndef run(): return {run}").output()
    else:
        pids = local.command('sleep 100 & echo "[$!, $PPID]"').output()["data"]
    eventually(lambda: not processes().keys() & pids)
