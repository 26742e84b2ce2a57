"""Agents and own code at work in a workspace, locally and in containers."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from evalbot.cli.process import complete
from evalbot.commands.check import check
from evalbot.engine.options import Options
from evalbot.repo.repository import Repository
from evalbot.sandbox.docker.container import LABEL
from tests.support.containers import builds  # noqa: F401
from tests.support.model_server import UseTools
from tests.support.needs import PROJECT, docker_image
from tests.support.projects import outcomes
from tests.support.repos import settings
from tests.workspaces.helpers import (
    AGENT,
    ENV,
    command,
    doing,
    passed,
    project,
    read,
    shell,
    wire,
    write,
)

# The last names no Python, so that Node is what serves the container.
PLACES = [("local", {}), ("docker", {}), ("docker", {"setup_files": ["package.json"]})]
everywhere = pytest.mark.parametrize(("mode", "sandbox"), PLACES, ids=["local", "python", "node"])


def containers_of(pid):
    listing = ["docker", "ps", "-aq", "--filter", f"label={LABEL}={pid}"]
    return subprocess.check_output(listing, text=True).split()


@pytest.mark.parametrize("solves", [True, False])
def test_the_example(repo, model, solves):
    shutil.copytree(PROJECT / "examples/coding", repo.root, dirs_exist_ok=True)
    plain = 'unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()'
    code = repo.read("evals/coder/slug/start/slug.py")
    code = "import unicodedata\n" + code.replace("title.lower()", plain) if solves else code
    model.respond = doing(read("slug.py"), write("slug.py", code), shell("python3 -m unittest"))
    repo.write({"evalbot.yaml": settings(model, sandbox={"image": docker_image()})})
    ran = repo.run()
    assert (ran.code, ran.json["sandbox"]) == (0 if solves else 1, "docker")
    assert outcomes(ran.only) == ["passed", "passed" if solves else "failed"]
    assert "Ran 1 test" in ran.only["calls"][2]["answer"]["output"]
    assert "Ran 3 tests" in ran.only["checks"][1]["actual"]["output"]
    assert model.requests[0].prompt.startswith("`slugify` in slug.py")
    assert "test_accents" not in wire(model)
    assert containers_of(os.getpid()) == []


@everywhere
def test_the_tools(repo, model, tmp_path, mode, sandbox):
    outside = tmp_path / "outside"
    outside.mkdir()
    away = outside if mode == "local" else "$HOME"
    refused = "leads outside the workspace"
    script = [
        (read("task.md"), "Mend a.txt\n"),
        (read("alias"), "old\n"),
        (shell("./run.sh; od -An -tx1 bin"), {"exit_code": 0, "output": "ran\n ff 00 0d\n"}),
        (write("deep/é r/$(x).txt", "é\n"), {"ok": True}),
        (read("./deep/../deep/é r/$(x).txt"), "é\n"),
        (write("a.txt"), {"ok": True}),
        (shell("cat a.txt; echo no >&2; exit 3"), {"exit_code": 3, "output": "new\nno\n"}),
        (shell(f'ln -s "{away}" out; ln -s "{away}/x" loose; mkfifo pipe'), None),
        (write("../x"), f"`../x` {refused}"),
        (write(f"{outside}/x"), f"`{outside}/x` {refused}"),
        (write("out/sub/x"), f"`out/sub/x` {refused}"),
        (read("out"), f"`out` {refused}"),
        (write("loose"), "`loose` is behind a broken link"),
        (read("pipe"), "`pipe` is not a plain file"),
        (read("nothing"), "`nothing` does not exist"),
        (read("deep"), "`deep` is a folder, which holds: é r/"),
        (write("a.txt/b"), "`a.txt/b` cannot be written: File exists"),
        (shell("a\0b"), "`command` may not hold a NUL"),
        (shell("sleep 60 & seq 100000 | tee long"), None),
        (read("long"), None),
    ]
    model.respond = doing(*(call for call, _ in script))
    repo.write({"package.json": {}, "task/start/bin": b"\xff\0\r", "task/start/run.sh": "echo ran"})
    (repo.root / "task/start/run.sh").chmod(0o755)
    (repo.root / "task/start/alias").symlink_to("a.txt")
    project(repo, AGENT, model, mode, sandbox, check="grep new a.txt")
    calls = passed(repo.run(env=ENV))["calls"]
    got = [call["error"] or call["answer"] for call in calls]
    assert [g for g, (_, wanted) in zip(got, script, strict=True) if wanted] == [
        wanted for _, wanted in script if wanted
    ]
    output, text = got[-2]["output"], got[-1]
    assert output.startswith("1\n2\n")
    assert output.endswith("\n100000\n")
    assert len(output) < 17_000
    assert text.endswith("100,000 bytes were read]")
    assert len(text) < 100_100
    assert {call["source"] for call in calls} == {"sandbox"}
    assert (list(outside.iterdir()), repo.read("task/start/a.txt")) == ([], "old\n")


@everywhere
def test_own_code_of_each_kind_shares_the_workspace(repo, mode, sandbox):
    steps = {
        "line": command('sh "$EVALBOT_APP/add.sh" && ln -s "$HOME" tests && mkdir b.txt'),
        "js": {"kind": "javascript", "call": "app.mjs#run", "with": "{{ inputs.task }}"},
        "beside": command('cat note.txt >>"$EVALBOT_WORKSPACE/a.txt"', cwd="."),
    }
    if not sandbox:
        steps["py"] = {"kind": "python", "call": "app:run"}
    files = {"tests/t.sh": "hidden/t.sh", "b.txt": "hidden/t.sh"}
    check = {"command": 'sh tests/t.sh && test -f b.txt && ls "$HOME"', "files": files}
    project(repo, {}, None, mode, sandbox).write(
        {
            "workflows/w.yaml": {"steps": steps},
            "evals/w/e.yaml": {
                "scope": "workflow",
                "start": "task/start",
                "task_path": "task/task.md",
                "check": check,
            },
            "package.json": {},
            "add.sh": "echo line >>a.txt",
            "note.txt": "beside\n",
            "app.mjs": "import fs from 'fs'\n"
            "export const run = (task) => fs.appendFileSync('a.txt', task)",
            "app.py": "def run():\n    with open('a.txt', 'a') as f: f.write('py\\n')",
            "hidden/t.sh": "cat a.txt",
        }
    )
    [result] = passed(repo.run(env=ENV))["checks"]
    assert result["actual"]["output"] == "old\nline\nMend a.txt\nbeside\n" + "py\n" * (not sandbox)


def test_each_replay_has_a_fresh_copy_in_its_own_container(repo, model):
    model.respond = doing(shell("echo more >>a.txt; cat /etc/hostname"))
    passed(project(repo, AGENT, model, "docker", check="test $(wc -l <a.txt) = 2", repeat=2).run())
    assert len({name for request in model.requests for name in request.tool_answers}) == 2
    assert containers_of(os.getpid()) == []


def test_a_folder_that_is_edited_during_the_run_counts_as_it_was(repo, model):
    def editing(request):
        repo.write({"task/start/a.txt": "edited"})
        return "Done."

    model.respond = editing
    ran = project(repo, AGENT, model, repeat=2, check="grep old a.txt").run()
    assert (ran.code, ran.only["samples"]["head"]) == (0, {"passed": 2, "taken": 2})


def test_time_is_limited(repo, model):
    model.respond = doing(shell("echo begun; sleep 60"), write("a.txt"))
    check = {"command": "cat a.txt; sleep 60", "timeout_secs": 0.5}
    result = project(repo, AGENT, model, sandbox={"timeout": 0.7}, check=check).run().only
    assert result["calls"][0]["error"] == (
        "the command was stopped after 0.7 s. Its output so far:\nbegun\n"
    )
    [hidden] = result["checks"]
    assert (result["outcome"], hidden["message"]) == ("failed", "it timed out after 0.5 s")
    assert hidden["actual"] == {"exit_code": None, "output": "new\n"}


@pytest.mark.parametrize(("mode", "sandbox"), PLACES[::2], ids=["local", "node"])
def test_the_check_runs_after_a_step_that_timed_out_in_a_command(repo, model, mode, sandbox):
    model.respond = doing(shell("touch begun; sleep 60"))
    repo.write({"package.json": {}})
    project(repo, AGENT | {"timeout": 1}, model, mode, sandbox, check="test -f begun")
    result = repo.run().only
    assert (result["reason"], outcomes(result)) == (
        "it timed out after 1 s",
        ["failed", "passed"],
    )


def test_a_workspace_that_the_step_removed_fails_the_check(repo):
    ran = project(repo, command('rm -r "$PWD"'), check="test -f a.txt").run()
    assert (ran.code, ran.only["checks"][0]["message"]) == (1, "it exited with status 1")


def test_a_lost_worker_is_an_error_and_is_not_replaced(repo, model):
    def removing(request):
        [container] = containers_of(os.getpid())
        subprocess.run(["docker", "rm", "-f", container], check=True, capture_output=True)
        return "Done."

    model.respond = removing
    ran = project(repo, AGENT, model, "docker").run()
    assert (ran.code, outcomes(ran.only)) == (3, ["error"])
    assert "was lost" in ran.only["reason"]


def test_an_interrupted_run_leaves_no_container(repo):
    process = project(repo, command("sleep 60"), mode="docker").spawn("run")
    while not containers_of(process.pid):
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) != 0
    assert containers_of(process.pid) == []


def test_without_docker_nothing_runs_unless_local_is_named(repo, model, tmp_path):
    model.respond = doing(shell(f"touch {tmp_path}/ran"))
    no_docker = {"DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
    ran = project(repo, AGENT, model, "auto").run(env=no_docker)
    assert (ran.code, model.requests, (tmp_path / "ran").exists()) == (3, [], False)
    assert "--sandbox local" in ran.only["reason"]
    assert repo.run("--sandbox", "local", env=no_docker).json["sandbox"] == "local"
    assert (tmp_path / "ran").exists()


def test_a_forks_commands_never_run_locally(repo, model, tmp_path, monkeypatch):
    model.respond = doing(shell(f"touch {tmp_path}/ran"))
    project(repo, AGENT, model, "local").commit({"evals/w/e.yaml": None})
    project(repo, AGENT, model, "local")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    with Repository(repo.root) as repository:
        sides = repository.commit("HEAD"), repository.working_tree()
        [result] = complete(
            check(repository, *sides, Options(trusted=False, sandbox="local"))
        ).evals
    assert (result.outcome, (tmp_path / "ran").exists()) == ("error", False)
    assert "a fork's code needs Docker" in result.reason


@pytest.mark.parametrize("setup", [[], ['rm "$(command -v python3)"']], ids=["python", "node"])
@pytest.mark.usefixtures("builds")
def test_a_full_disk_is_the_agents_to_mend(repo, model, setup):
    """The setup also leaves an image without Python, and a package for the check."""
    library = "mkdir -p node_modules/library && touch node_modules/library/index.js"
    model.respond = doing(shell("cat /dev/zero >big"), write("b"), shell("rm big"), write("b"))
    sandbox = {"memory": "128m", "setup": setup and [*setup, library]}
    line = "! command -v python3 && node -e \"require('library')\"" if setup else "true"
    calls = passed(project(repo, AGENT, model, "docker", sandbox, check=line).run())["calls"]
    assert calls[1]["error"] == "`b` cannot be written: No space left on device"
    assert calls[3]["answer"] == {"ok": True}


def test_inline_code_in_a_conversation_keeps_one_workspace(repo, model):
    code = "tools.call('builtin.shell', {'command': 'echo turn >>a.txt'})\nreturn 'Done'"
    model.respond = UseTools(("send_message", {"text": "Again"}))
    keys = {"scenario": {"prompt": "Ask", "max_turns": 2}, "check": "cat a.txt"}
    result = passed(project(repo, {"kind": "python", "code": code}, model, **keys).run())
    assert result["checks"][0]["actual"]["output"] == "old\nturn\nturn\n"


def test_a_stub_answers_first(repo, model):
    model.respond = doing(write("a.txt"))
    stubs = {"builtin.write_file": {"fails": "Full"}}
    result = passed(project(repo, AGENT, model, check="grep old a.txt", stubs=stubs).run())
    assert result["calls"][0]["source"] == "stub"


def test_the_tools_do_nothing_without_a_workspace(repo, model):
    model.respond = doing(shell("true"), read("a.txt"))
    keys = {"start": None, "task_path": None, "check": None, "expect": [{"exit_ok": True}]}
    ran = project(repo, AGENT | {"prompt": "Go"}, model, **keys).run()
    assert (ran.code, ran.only["calls"][0]["source"]) == (3, "default")
    assert "without a `start`" in ran.only["reason"]
    assert "do nothing without `start`" in ran.json["warnings"][0]


def test_a_command_is_told_where_its_script_is(repo):
    ran = project(repo, command("sh agent.sh")).write({"agent.sh": "true"}).run()
    assert ran.only["reason"].endswith("so write `$EVALBOT_APP/agent.sh`")


def test_a_check_that_tested_nothing_is_no_pass_and_no_failure_of_the_step(repo):
    checks = {"lines": "false\ntrue\n", "program": "no-such-runner -q", "file": "./unwritten.sh"}
    cases = [{"case_id": name, "check": check} for name, check in checks.items()]
    results = project(repo, command("true"), cases=cases).run().json["evals"]
    found = {result["case"]: result["outcome"] for result in results}
    assert found == {"lines": "failed", "program": "error", "file": "failed"}
