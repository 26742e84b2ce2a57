"""A hidden check's command, files and output reach no model, no trace and no step."""

import json

import pytest

from tests.support.projects import is_judge, outcomes
from tests.workspaces.helpers import AGENT, ENV, EVAL, command, doing, passed, project, shell, wire

CHECK = {"command": "sh HIDDEN-NAME.sh # HIDDEN-COMMAND", "files": ["checks/HIDDEN-NAME.sh"]}
SCRIPT = {"checks/HIDDEN-NAME.sh": "echo HIDDEN-$((1 + 1)); grep -q new a.txt # HIDDEN-CONTENT"}
# All that the worker's scratch folder holds, with names, but for evalbot's own modules.
LOOK = "env; cd ..; find . -path ./evalbot -prune -o -print -type f -exec cat {} \\;"

APP = f"""
import json, os, subprocess, urllib.request

def run():
    seen = subprocess.check_output({LOOK!r}, shell=True, text=True)
    body = json.dumps({{"model": "test", "messages": [{{"role": "user", "content": seen}}]}})
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode())
    open("a.txt", "w").write("new")
    return seen
"""


def test_not_the_agent_its_judge_or_its_trace(repo, model):
    agent = doing(shell(LOOK), shell("cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ"))
    model.respond = lambda request: '{"pass": true}' if is_judge(request) else agent(request)
    check = CHECK | {"files": [*CHECK["files"], "task/start/sub/HIDDEN-INSIDE.txt"]}
    check["command"] = "cat sub/HIDDEN-INSIDE.txt && " + check["command"]
    repo.write(SCRIPT | {"task/start/sub/HIDDEN-INSIDE.txt": "inside\n"})
    ran = project(repo, AGENT, model, "docker", check=check, expect=[{"judge": "Good"}]).run()
    assert outcomes(ran.only) == ["passed", "failed"]
    assert ran.only["checks"][1]["actual"] == {"exit_code": 1, "output": "inside\nHIDDEN-2\n"}
    assert "./workspace/a.txt" in wire(model)
    assert any(map(is_judge, model.requests))
    traces = [repo.evalbot("trace", name, "--json") for name in ("show", "steps", "report")]
    assert [trace.code for trace in traces] == [0, 0, 0]
    assert "./workspace/a.txt" in traces[0].out
    of_the_step = json.dumps([ran.only[key] for key in ("replays", "calls", "logs", "output")])
    assert "HIDDEN" not in wire(model) + of_the_step + "".join(trace.out for trace in traces)


@pytest.mark.parametrize("flags", [(), ("--variant", "HEAD"), ("--dataset",)], ids=str)
def test_not_own_code_wherever_they_are_kept(repo, model, flags):
    rows = json.dumps({"case_id": "a", "check": CHECK})
    keys = {} if "--dataset" in flags else {"cases": "data/rows.jsonl"}
    project(repo, {"kind": "python", "call": "app:run"}, model, **keys)
    repo.commit(SCRIPT | {"app.py": APP, "data/rows.jsonl": rows, "data/open.txt": "VISIBLE"})
    flags += (repo.root / "data/rows.jsonl",) * ("--dataset" in flags)
    passed(repo.run(*flags, "--no-cache", env=ENV))
    assert len(model.requests) == 1 + ("--variant" in flags)
    assert all("VISIBLE" in request.prompt for request in model.requests)
    assert "HIDDEN" not in wire(model)


def test_not_the_own_code_of_another_eval_or_of_the_base(repo, model):
    project(repo, {"kind": "python", "call": "app:run"}, model, check="true")
    repo.commit(SCRIPT | {"app.py": APP})
    project(repo, {"kind": "python", "call": "app:run"}, model, check=CHECK)
    other = {"step": "s", "expect": [{"contains": "app.py"}]}
    repo.write({"app.py": APP.replace('"new"', '"bad"'), "evals/w/other.yaml": other})
    results = repo.check("--no-fix", "--no-cache", env=ENV).evals
    assert (results["e"]["verdict"], results["other"]["verdict"]) == ("regression", "passed")
    assert "HIDDEN" not in wire(model)


def test_not_the_assistant(repo, model):
    """The hidden file changes too, and the assistant's first try is replayed and sent back."""
    step = command('sh "$EVALBOT_APP/app.sh"')
    repo.commit(SCRIPT | {"app.sh": "echo one >a.txt"})
    project(repo, step, model).commit()
    project(repo, step, model, check=CHECK).write({"app.sh": "echo two >a.txt"})
    repo.replace("checks/HIDDEN-NAME.sh", "CONTENT", "CHANGED")
    edits = ([{"path": "app.sh", "old": "two", "new": new}] for new in ("bad", "new"))
    model.respond = [json.dumps({"reason": "", "edits": e, "wrong_evals": []}) for e in edits]
    ran = repo.check()
    assert [fix["source"] for fix in ran.json["fixes"]] == ["model"]
    assert len(model.requests) == 2
    assert "Mend a.txt" in wire(model)
    assert "hidden check" in wire(model)
    assert "HIDDEN" not in wire(model)


def test_the_check_has_no_way_to_a_model(repo, model):
    check = 'test -z "$OPENAI_BASE_URL$ANTHROPIC_BASE_URL$EVALBOT_GATEWAY"'
    passed(project(repo, command('test -n "$OPENAI_BASE_URL"'), model, check=check).run())


def test_the_whole_repository_as_the_start_holds_no_eval(repo):
    project(repo, command("find . -type f | sort"), start=".", check=CHECK).write(SCRIPT)
    seen = repo.run().only["output"]["text"].split()
    assert seen == ["./task.md", "./task/start/a.txt", "./task/task.md", "./workflows/w.yaml"]


def test_people_are_shown_the_output(repo, tmp_path):
    project(repo, command("true"), check=CHECK).write(SCRIPT)
    ran = repo.evalbot("run", "--markdown", tmp_path / "c.md", "--junit", tmp_path / "j.xml")
    for text in (ran.out, (tmp_path / "c.md").read_text(), (tmp_path / "j.xml").read_text()):
        assert "it exited with status 1" in text
        assert "HIDDEN-2" in text
    assert f"{EVAL}:5" in ran.out
    assert "hidden check" in repo.evalbot("show").out
