"""Writing a workspace's keys, and what a change to them selects and weakens."""

import json

import pytest

from tests.workspaces.helpers import AGENT, EVAL, command, doing, passed, project, write

CHECK = {"command": "sh t.sh", "files": ["hidden/t.sh"]}


@pytest.fixture
def committed(repo, model):
    project(repo, AGENT, model, check=CHECK, expect=[{"exit_ok": True}])
    repo.commit({"hidden/t.sh": "grep new a.txt", ".gitignore": "*.log", "other.txt": ""})
    # A first check notes the workflows that later ones need not read.
    assert repo.check("--dry-run").json["evals"] == []
    return repo


@pytest.mark.parametrize(
    ("files", "is_selected", "weakened"),
    [
        ({"task/start/a.txt": "other"}, True, ["fixture altered"]),
        ({"task/start/sub/b.txt": ""}, True, ["fixture altered"]),
        ({"task/task.md": "Other"}, True, ["fixture altered"]),
        ({"hidden/t.sh": "true"}, True, ["check altered"]),
        ({"task/start/ignored.log": "", "other.txt": "x", "hidden/unnamed.sh": ""}, False, []),
        ({"task/task.md": b"\xef\xbb\xbfMend a.txt\r\n"}, False, []),
    ],
    ids=str,
)
def test_what_a_changed_file_selects(committed, files, is_selected, weakened):
    report = committed.write(files).check("--dry-run").json
    assert (bool(report["evals"]), [w["how"] for w in report["weakened"]]) == (
        is_selected,
        weakened,
    )


@pytest.mark.parametrize(
    ("check", "how"),
    [
        (None, "check removed"),
        (CHECK | {"command": "true"}, "check altered"),
        (CHECK | {"files": []}, "check altered"),
        (CHECK | {"timeout_secs": 900}, "check altered"),
    ],
)
def test_what_weakens(committed, model, check, how):
    project(committed, AGENT, model, check=check, expect=[{"exit_ok": True}])
    assert [w["how"] for w in committed.check("--dry-run").json["weakened"]] == [how]


def test_the_image_counts_for_an_agent(committed, model):
    committed.replace("evalbot.yaml", '"local"', '"local", "image": "other"')
    assert committed.check("--dry-run").json["steps"][0]["because"] == ["evalbot.yaml"]


def test_a_worse_prompt_is_a_regression(committed, model):
    model.respond = lambda r: "No." if "Rest" in r.prompt else doing(write("a.txt"))(r)
    ran = committed.replace("workflows/w.yaml", "{{", "Rest. {{").check("--no-fix")
    assert (ran.code, ran.only["verdict"], ran.only["blocks"]) == (1, "regression", True)
    assert ran.only["checks"][1]["base_outcome"] == "passed"
    assert ran.json["totals"]["cost_usd"] > 0


def test_the_budget_holds(committed, model):
    config = json.loads(committed.read("evalbot.yaml")) | {"budget": {"per_run_usd": 0}}
    ran = committed.write({"evalbot.yaml": config}).run()
    assert (ran.code, model.requests) == (3, [])


def test_the_base_is_replayed_in_the_heads_workspace(repo):
    project(repo, command("cp a.txt b.txt"), check="grep -q old b.txt").commit()
    project(repo, command("touch b.txt"), check="grep -q new b.txt")
    assert repo.write({"task/start/a.txt": "new"}).check("--no-fix").only["verdict"] == "regression"


def test_cases_have_their_own(repo):
    rows = "case_id,start,check.command\nusual,,\nown,2,sh t.sh two\n"
    project(repo, command("true"), check=CHECK | {"command": "sh t.sh old"}, cases="evals/w/d.csv")
    repo.commit({"evals/w/d.csv": rows, "2/a.txt": "two", "hidden/t.sh": 'grep "$1" a.txt'})
    assert [result["outcome"] for result in repo.run().json["evals"]] == ["passed", "passed"]
    # Not a command, which might read any file.
    project(repo, {"kind": "python", "code": "return 1"}, check="true", cases="evals/w/d.csv")
    repo.commit()
    assert list(repo.write({"2/a.txt": "three"}).check("--dry-run").evals) == ["e#own"]
    ran = repo.write({"2/a.txt": None}).run()
    assert (ran.code, "evals/w/d.csv:3: start: `2` does not exist" in ran.text) == (2, True)


@pytest.mark.parametrize(
    ("files", "places"),
    [
        ("hidden/t.sh", "t.sh"),
        (["hidden/"], "hidden/sub/c.yaml hidden/t.sh"),
        ({".": "hidden"}, "sub/c.yaml t.sh"),
        ({"x/": "hidden/t.sh", "y/z": "hidden/t.sh"}, "x/t.sh y/z"),
    ],
    ids=str,
)
def test_where_the_checks_files_go(repo, files, places):
    check = {"command": "find * -type f | sort", "files": files}
    repo.write({"hidden/t.sh": "", "hidden/sub/c.yaml": ""})
    result = passed(project(repo, command("true"), start=None, task_path=None, check=check).run())
    assert result["checks"][0]["actual"]["output"].split() == places.split()


def test_yaml_in_a_start_folder_is_no_eval(repo):
    repo.write({"evals/w/start/compose.yaml": "services: {}"})
    passed(project(repo, command("cat compose.yaml"), start="evals/w/start/").run())


def test_a_task_alone_needs_no_sandbox(repo, model):
    step = {"kind": "llm", "prompt": "{{ inputs.task }}"}
    ran = project(repo, step, model, start=None, check=None, expect=[{"exit_ok": True}]).run()
    assert (ran.code, ran.json["sandbox"], model.requests[0].prompt) == (0, None, "Mend a.txt\n")


def test_files_that_are_too_large_are_an_error(repo):
    project(repo, command("true"), sandbox={"memory": "64m"})
    ran = repo.write({"task/start/big": bytes(5 * 2**20)}).run()
    assert (ran.code, "1/16 of `sandbox.memory`" in ran.only["reason"]) == (3, True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"start": "nowhere"}, ":3: start: `nowhere` does not exist"),
        ({"start": "../up"}, "leads outside the repository"),
        ({"start": "task/task.md"}, "is a file"),
        ({"start": "evals/w"}, "holds this eval"),
        ({"start": "ignored"}, "is ignored by git"),
        ({"start": "linking"}, "the link `linking/l` leads outside `linking`"),
        ({"task_path": "no.md"}, ":4: task_path: `no.md` does not exist"),
        ({"check": None}, "`expect` is required"),
        ({"check": " "}, "must be a shell line"),
        ({"check": True}, "put it in quotes"),
        ({"check": {"command": "x", "timeout": 1}}, "did you mean `timeout_secs`"),
        ({"check": {"command": "x", "files": ["no.sh"]}}, "check.files: `no.sh` does not exist"),
        ({"check": {"command": "x", "files": [1]}}, "must be a list of paths"),
        ({"check": {"command": "x", "files": ["task"]}}, "is the task, so it cannot be hidden"),
        ({"check": {"command": "x", "files": {"../x": "a.txt"}}}, "no place inside the workspace"),
        ({"check": {"command": "x", "files": ["a.txt", "task/start/a.txt"]}}, "would both be"),
    ],
    ids=str,
)
def test_a_fault_is_named(repo, keys, message):
    repo.write({".gitignore": "ignored", "ignored/x": "", "linking/x": "", "a.txt": ""})
    (repo.root / "linking/l").symlink_to("../a.txt")
    ran = project(repo, command("true"), **keys).evalbot("lint")
    assert (ran.code, EVAL in ran.text, message in ran.text) == (2, True, True), ran.text
