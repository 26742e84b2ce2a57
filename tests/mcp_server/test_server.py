import asyncio
import re
import shutil
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from evalbot.checks import KINDS
from evalbot.mcp.server import server_for
from tests.support.needs import PROJECT
from tests.support.repos import settings

TOOLS = """get_eval_reference list_evals get_eval create_eval update_eval run_eval get_eval_run
list_eval_decisions score_run list_scores fork_compare create_dataset add_dataset_item
list_eval_runs"""
WORKFLOW = """
    examples: [{trigger: {n: 1}}]
    steps:
      double: {kind: python, code: "return trigger['n'] * 2"}
      say: {kind: llm, prompt: "Say {{ steps.double.output }}"}
"""
EVAL = "# Why.\nstep: double\ntrigger: {n: 2}\nexpect: [{equals: 4}]\n"


@pytest.fixture
def project(repo, model):
    return repo.write({"evalbot.yaml": settings(model), "workflows/w.yaml": WORKFLOW})


def call(repo, tool, **arguments):
    """The tool's answer; for a refusal, its text."""

    async def once():
        async with Client(server_for(repo.root)) as client:
            return await client.call_tool(tool, arguments)

    result = asyncio.run(once())
    return result.content[0].text if result.is_error else result.structured_content


def files(repo):
    return {p: p.read_bytes() for p in repo.root.parent.rglob("*") if p.is_file()}


def test_the_official_client_writes_and_runs_an_eval_over_stdio(project):
    arguments = ["-m", "evalbot", "-C", str(project.root), "mcp"]

    async def session():
        async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
            listed = (await client.list_tools()).tools
            await client.call_tool("create_eval", {"id": "w/four", "yaml": EVAL})
            return listed, await client.call_tool("run_eval", {"id": "w/four"})

    listed, ran = asyncio.run(session())
    assert sorted(tool.name for tool in listed) == sorted(TOOLS.split())
    assert all(tool.description for tool in listed)
    assert (ran.structured_content["gate"], ran.structured_content["evals"][0]["output"]) == (
        "passed",
        4,
    )
    assert project.run().only["state"] == "on"


def test_the_references_examples_are_accepted_and_it_names_every_check(repo):
    shutil.copytree(PROJECT / "examples/support", repo.root, dirs_exist_ok=True)
    found = call(repo, "get_eval_reference")
    examples = re.findall(r"```yaml\n(.*?)```", found["reference"], re.S)
    made = [
        call(repo, "create_eval", id=f"support/e{n}", yaml=text) for n, text in enumerate(examples)
    ]
    assert made == [{"file": f"evals/support/e{n}.yaml", "warnings": []} for n in (0, 1)]
    assert [kind for kind in KINDS if f"`{kind}" not in found["reference"]] == []
    notify = found["workflows"]["support"]["steps"]["notify"]
    assert "steps.fetch_ticket.output.body" in notify["reads"]
    assert notify["tools"] == ["slack.post_message"]


@pytest.mark.parametrize(
    ("tool", "arguments", "says"),
    [
        ("create_eval", {"id": "w/e", "yaml": EVAL}, "exists already"),
        ("create_eval", {"id": "w/x", "yaml": EVAL.replace("expect", "expects")}, "x.yaml:4"),
        ("create_eval", {"id": "w/x", "yaml": EVAL.replace("double", "duble")}, "`double`?"),
        ("create_eval", {"id": "w/x", "yaml": EVAL.replace("double", "say")}, "`steps.double`"),
        *(
            ("create_eval", {"id": i, "yaml": EVAL}, "WORKFLOW/NAME")
            for i in ("../x", "/x", "x", "w/../../x")
        ),
        ("create_eval", {"id": "linked/x", "yaml": EVAL}, "inside evals/"),
        ("update_eval", {"id": "w/e", "keys": {"expect": []}}, "must not be empty"),
        ("update_eval", {"id": "../workflows/w", "yaml": EVAL}, "there is no eval"),
        ("get_eval", {"id": "../evalbot"}, "there is no eval"),
        ("create_dataset", {"name": "w/d", "items": [{"case_id": 1}, {"case_id": 1}]}, "twice"),
        ("create_dataset", {"name": "w/d", "items": [{"case_id": 1, "input": {}}]}, "`inputs`?"),
        ("add_dataset_item", {"name": "../d", "item": {"case_id": 1}}, "inside evals/"),
        ("get_eval_run", {"run": "../evalbot.yaml"}, "by its id"),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(project, tool, arguments, says):
    project.write({"evals/w/e.yaml": EVAL})
    (project.root / "evals/linked").symlink_to("../workflows")
    before = files(project)
    assert says in call(project, tool, **arguments)
    assert files(project) == before


def test_an_update_keeps_comments_and_a_dataset_grows(project):
    call(project, "create_eval", id="w/e", yaml=EVAL)
    item = {"case_id": "a", "trigger": {"n": 1}, "expected": 2}
    file = call(project, "create_dataset", name="w/d", items=[item])["file"]
    keys = {"cases": file, "trigger": None, "expect": [{"equals": {"$from": "expected"}}]}
    call(project, "update_eval", id="w/e", keys=keys)
    assert call(project, "get_eval", id="w/e")["yaml"].startswith("# Why.\nstep: double\nexpect:")
    assert "has no `expected`" in call(
        project, "add_dataset_item", name=file, item={"case_id": "b"}
    )
    call(project, "add_dataset_item", name="w/d", item=item | {"case_id": "b", "expected": 3})

    assert call(project, "list_evals")["evals"][0]["cases"] == 2
    ran = call(project, "run_eval", id="w/e")
    assert [(e["case"], e["outcome"]) for e in ran["evals"]] == [("b", "failed"), ("a", "passed")]
    assert call(project, "get_eval_run", run=ran["id"]) == ran
    kinds = [decision["kind"] for decision in call(project, "list_eval_decisions")["decisions"]]
    assert sorted(kinds) == ["candidate", "failure"]


def test_a_recorded_run_is_scored_and_forked(project, model):
    assert project.evalbot("exec", "w").code == 0
    [run] = call(project, "list_eval_runs")["runs"]
    call(project, "score_run", run=run["id"], name="tone", value=0.5)
    assert call(project, "list_scores", name="tone")["averages"]["tone"]["mean"] == 0.5
    assert call(project, "get_eval_run")["steps"]["double"]["output"] == 2
    assert isinstance(call(project, "fork_compare", run="@1", step="say", prompt="Shout"), dict)
    assert [request.prompt for request in model.requests] == ["Say 2", "Shout"]


def test_what_an_agent_might_write_for_a_name_or_a_score_is_understood(project):
    assert call(project, "create_eval", id="evals/w/e.yml", yaml=EVAL)["file"] == "evals/w/e.yaml"
    assert "not a name" in call(project, "create_eval", id="w/e#1", yaml=EVAL)
    project.write({"evals/w/d.csv": "case_id\na\n"})
    refusal = call(project, "add_dataset_item", name="w/d", item={"case_id": "b"})
    assert "edit `evals/w/d.csv` itself" in refusal
    call(project, "run_eval", id="w/e")
    assert call(project, "score_run", run="@1", name="fit", value="0.5")["value"] == 0.5


def test_an_update_says_how_to_undo_it(project):
    assert "undo" not in call(project, "create_eval", id="w/four", yaml=EVAL)
    updated = call(project, "update_eval", id="w/four", yaml=EVAL.replace("# Why.\n", ""))
    subprocess.run(updated["undo"], shell=True, check=True, capture_output=True)
    assert project.read("evals/w/four.yaml") == EVAL


def test_an_agent_that_edits_an_eval_neither_sees_nor_loses_its_secret(project):
    text = EVAL.replace("{n: 2}", "{n: 2, password: hunter22}")
    project.write({"evals/w/four.yaml": text})
    shown = call(project, "get_eval", id="w/four")["yaml"]
    assert shown == text.replace("hunter22", "[redacted-secret-1]")
    call(project, "update_eval", id="w/four", yaml=shown.replace("Why", "How"))
    assert project.read("evals/w/four.yaml") == text.replace("Why", "How")
    trigger = {"n": 3, "password": "[redacted-secret-1]"}
    call(project, "update_eval", id="w/four", keys={"trigger": trigger})
    assert ("n: 3" in (now := project.read("evals/w/four.yaml")), "hunter22" in now) == (True, True)


def test_without_the_extra_the_command_says_what_to_install(repo, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    ran = repo.evalbot("mcp")
    assert (ran.code, 'pip install "path/to/evalbot[mcp]"' in ran.err) == (2, True)
