"""Follows the recipes of CONTRIBUTING.md on a copy of the package, and uses what they add."""

import json
import os
import shutil
import subprocess
import sys

from tests.support.manual import blocks
from tests.support.needs import PROJECT

PAGE = PROJECT / "CONTRIBUTING.md"


def follow_recipes(folder):
    shutil.copytree(PROJECT / "evalbot", folder / "evalbot")
    for block in blocks(PAGE, "python"):
        (folder / block.partition("\n")[0].removeprefix("# ")).write_text(block)
    for block in blocks(PAGE, "diff"):
        name, *edits = block.rstrip().split("\n-")
        path = folder / name.removeprefix("# ")
        for edit in edits:
            old, *new = edit.split("\n+")
            assert path.read_text().count(old) == 1, old
            path.write_text(path.read_text().replace(old, "\n".join(new)))


def test_the_recipes_add_a_step_kind_a_check_a_node_a_format_and_a_provider(repo, tmp_path, model):
    model.respond = lambda request: request.prompt.upper()
    follow_recipes(tmp_path / "copy")
    greet = {"step": "greet", "trigger": {"name": "Ada"}}
    first = {"step": "First", "steps": {"Start": {"output": [{"n": 1}, {"n": 2}]}}}
    export = {
        "nodes": [
            {"name": "Start", "type": "n8n-nodes-base.manualTrigger", "parameters": {}},
            {"name": "First", "type": "n8n-nodes-example.reverse", "parameters": {}},
        ],
        "connections": {"Start": {"main": [[{"node": "First", "type": "main", "index": 0}]]}},
    }
    step = {"kind": "text", "text": "Hello {{ trigger.name }}"}
    repo.write(
        {
            "workflows/w.yaml": {"steps": {"greet": step}},
            "evals/w/short.yaml": greet | {"expect": [{"max_words": 2}, {"equals": "Hello Ada"}]},
            "evals/w/long.yaml": greet | {"expect": [{"max_words": 1}]},
            "evalbot.yaml": {"models": {"default": {"model": "cerebras:m", "base_url": model.url}}},
            "workflows/p.json": json.dumps({"prompts": {"ask": "hello"}}),
            "evals/p/loud.yaml": {"step": "ask", "expect": [{"equals": "HELLO"}]},
            "workflows/n.json": json.dumps(export),
            "evals/n/first.yaml": first | {"expect": [{"equals": [{"n": 2}, {"n": 1}]}]},
        }
    )
    done = subprocess.run(
        [sys.executable, "-m", "evalbot", "run", "--json", "--sandbox", "local"],
        cwd=repo.root,
        env={"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path / "copy")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    outcomes = {result["id"]: result["outcome"] for result in json.loads(done.stdout)["evals"]}
    assert outcomes == dict.fromkeys(["w/short", "n/first", "p/loud"], "passed") | {
        "w/long": "failed"
    }
    assert [request.model for request in model.requests] == ["m"]
