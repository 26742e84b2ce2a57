import subprocess
import sys

from tests.support.projects import one_step

UNUSED = {"docker", "git", "github", "jsonschema", "mcp", "regex", "rich", "tree_sitter"}
UNUSED |= {f"evalbot.{name}" for name in ("sandbox", "n8n.reading", "plan.own_code", "bot")}
UNUSED |= {"aiohttp", "yarl", "evalbot.steps.functions", "evalbot.engine.verdicts"}


def test_replaying_a_prompt_imports_nothing_that_it_does_not_use(repo, model):
    one_step(repo, {"kind": "llm", "prompt": "Hi"}, [{"contains": "ok"}], server=model)
    process = repo.spawn(
        "run", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"}, stderr=subprocess.PIPE, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert (process.returncode, "wreq" in imported) == (0, True)
    assert imported & UNUSED == set()


def test_ctrl_c_during_the_first_imports_gives_no_traceback():
    program = """
import runpy, sys
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "click":
        raise KeyboardInterrupt
sys.addaudithook(interrupt)
runpy.run_module("evalbot", run_name="__main__")
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert (ended.returncode, ended.stderr) == (130, b"")


def test_leaving_quickly_still_cleans_up_and_writes_everything(tmp_path):
    program = """
import sys, tempfile, threading, time
from evalbot.cli import process
process.prepare()
folder = tempfile.TemporaryDirectory(dir=sys.argv[1])
threading.Thread(target=lambda: time.sleep(0.1) or print("late", end="")).start()
process.leave(3)
"""
    ended = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True)
    assert (ended.returncode, ended.stdout, list(tmp_path.iterdir())) == (3, b"late", [])
