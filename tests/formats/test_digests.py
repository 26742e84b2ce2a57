"""Stored answers and cached replies are found by these digests, so none of them may change.

`samples/digests.json` has them as the first release computed them.
"""

import json
from contextlib import suppress
from pathlib import Path

import pytest

from evalbot.decisions.fingerprints import of_eval
from evalbot.errors import Unavailable
from evalbot.grading.judge import judge_request
from evalbot.loading.loader import Loader
from evalbot.models.conversation import OfferedTool, Request
from evalbot.models.wire import to_call
from evalbot.plan.fingerprint import eval_definition, judging_digest, step_fingerprint
from evalbot.repo.repository import Repository
from evalbot.spec.settings import Model
from evalbot.values import digest
from tests.n8n import building as n8n
from tests.support.model_client import apps_call, with_models
from tests.support.repos import Repo

PINNED = Path(__file__).with_name("samples") / "digests.json"
URL = "http://127.0.0.1:1/v1"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}

SETTINGS = {
    "models": {
        "default": {"model": "small", "base_url": URL, "params": {"temperature": 0}},
        "judge": "anthropic:large",
        "fast": "openai:tiny",
    },
    "tools": {
        "shop.find": {"mutating": False, "http": {"url": "https://shop.example/find"}},
        "shop.refund": {"description": "Refunds", "patch": "shop.app:refund"},
    },
    "egress": ["shop.example"],
    "sandbox": {"setup": ["pip install -r requirements.txt"], "setup_files": ["requirements.txt"]},
}
STEPS = {
    "llm": {"kind": "llm", "system": "{{ artifacts.tone }}", "prompt": "Hi {{ inputs.team }}"},
    "llm_file": {"kind": "llm", "prompt_file": "ask.md", "model": "fast", "schema": SCHEMA},
    "agent": {"kind": "agent", "prompt": "Help", "tools": ["shop.find"], "max_turns": 3},
    "coder": {"kind": "agent", "prompt": "{{ inputs.task }}", "tools": ["builtin.shell"]},
    "python": {"kind": "python", "code": "return models.generate('Hi')", "if": "inputs.team"},
    "javascript": {"kind": "javascript", "code": "return tools.call('shop.find', {});"},
    "tool": {"kind": "tool", "tool": "shop.refund", "with": {"id": "{{ trigger.id }}"}},
    "python_call": {"kind": "python", "call": "shop.app:answer", "env": {"MODE": "test"}},
    "javascript_call": {"kind": "javascript", "call": "web/app.js#answer", "timeout": 5},
    "command": {"kind": "command", "run": "sh run.sh", "watch": ["run.sh"]},
}
CHECKS = {
    "equals": {"path": "data.city", "equals": "Oslo", "name": "a label"},
    "equals_whole": {"equals": {"text": "Hi", "data": None}},
    "equals_null": {"path": "data", "equals": None},
    "one_of": {"path": "text", "one_of": ["a", 1]},
    "contains": {"contains": "Zürich", "not": True},
    "contains_any": {"contains_any": ["a", "b"]},
    "contains_all": {"contains_all": ["a", "b"]},
    "matches": {"matches": "^a+$"},
    "present": {"path": "data", "present": False},
    "min": {"path": "data.n", "min": 1},
    "max": {"path": "data.n", "max": 2.5},
    "min_max": {"path": "data.n", "min": 1, "max": 2},
    "schema": {"path": "data", "schema": SCHEMA},
    "judge": {"judge": "Is as {{ artifacts.tone }} asks, for {{ inputs.team }}", "threshold": 0.8},
    "status": {"status": "failed", "error": "refused"},
    "exit_ok": {"exit_ok": True},
    "called": {"called": "shop.find", "with": {"id": 1}, "times": 2},
    "not_called": {"not_called": "shop.*"},
    "tool_sequence": {"tool_sequence": ["shop.find", "shop.find"]},
    "step_sequence": {"step_sequence": ["agent"]},
    "used_step": {"used_step": "agent"},
    "max_turns": {"max_turns": 2},
    "max_tokens": {"max_tokens": 100},
    "max_cost_usd": {"max_cost_usd": 1},
    "max_seconds": {"max_seconds": 2},
    "python": {"python": "return len(output['text']) < 5"},
    "javascript": {"path": "text", "javascript": "return output.length < 5;"},
}
SAYS_HI = {"expect": [{"contains": "Hi"}]}
EVALS = {name: {"step": "agent", "expect": [check]} for name, check in CHECKS.items()} | {
    "fixtures": {
        "step": "tool",
        "trigger": {"id": 7},
        "inputs": {"team": "sales"},
        "steps": {"llm": {"output": {"text": "Hi"}}, "agent": {"error": "down"}},
        "artifacts": {"tone": "Curt"},
        "stubs": {"shop.refund": [{"when": {"id": 7}, "returns": "Hi"}, {"fails": "no"}]},
        "now": "2026-03-01T09:00:00Z",
        "repeat": 3,
        "min_pass_rate": 0.5,
        **SAYS_HI,
    },
    "whole": {"scope": "workflow", "trigger": {"id": 7}, **SAYS_HI},
    "own_judge": {"step": "llm", "judge_model": "fast", "expect": [{"judge": "Is kind"}]},
    "chat": {"step": "agent", "scenario": {"prompt": "Ask", "tools": ["shop.find"]}, **SAYS_HI},
    "hidden": {
        "step": "coder",
        "start": "tasks/start",
        "task_path": "tasks/task.md",
        "check": {"command": "sh test.sh", "files": ["tasks/test.sh"]},
    },
    "rows": {
        "step": "llm",
        "cases": "rows.csv",
        "expect": [{"path": "text", "equals": {"$from": "expected.n"}}],
    },
}
NODES = [
    n8n.start(),
    n8n.code("Code", "return $input.all();"),
    n8n.fields("Set", {"city": "={{ $json.city }}"}),
    n8n.branch("If", ("={{ $json.city }}", "string.equals", "Oslo")),
    n8n.node("Chain", "ai.chainLlm", 1.5, {"promptType": "define", "text": "Hi"}),
    n8n.node("Agent", "ai.agent", 2, {"promptType": "define", "text": "Help"}),
    n8n.node("Request", "httpRequest", 4.2, {"url": "https://shop.example"}),
]
WIRES = [
    *(("Start", node["name"]) for node in NODES[1:]),
    ("Model", "Chain", "ai_languageModel"),
    ("Model", "Agent", "ai_languageModel"),
]
# Own code watches the workflow's file, and a node's place depends on how many were built before.
PLACED = [node | {"position": [20 * n, 0]} for n, node in enumerate([*NODES, n8n.chat_model()])]
FILES = {
    "evalbot.yaml": SETTINGS,
    "workflows/w.yaml": {"inputs": {"team": "support"}, "steps": STEPS},
    n8n.FILE: n8n.workflow(PLACED, WIRES),
    "evals/flow/code.yaml": n8n.an_eval("Code", {"Start": [{"city": "Oslo"}]}),
    **{f"evals/w/{name}.yaml": content for name, content in EVALS.items()},
    "artifacts/tone.md": "Be brief.\n",
    "ask.md": "Which city?\n",
    "requirements.txt": "openai\n",
    "rows.csv": "case_id,expected.n\none,42\n",
    "run.sh": "echo Hi\n",
    "shop/app.py": "def answer():\n    return 'Hi'\n\ndef refund():\n    pass\n",
    "web/app.js": "export const answer = () => 'Hi';\n",
    "tasks/start/a.txt": "a\n",
    "tasks/task.md": "Write b.txt\n",
    "tasks/test.sh": "test -f b.txt\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("digests") / "repo").write(FILES)
    loaded = Loader().load(Repository(repo.root).version(None))
    assert loaded.problems == []
    return loaded


def pinned(name):
    return json.loads(PINNED.read_text())[name]


def step_digests(project):
    return {
        f"{workflow.name}/{key}": step_fingerprint(step, workflow, project).digest
        for workflow in project.workflows.values()
        for key, step in workflow.steps.items()
    }


def eval_digests(project):
    found = {}
    for key, each in project.evals.items():
        # A key that the file does not set may be new, and no stored answer depends on it.
        written = each.spec.written()
        definition = {name: v for name, v in eval_definition(each).items() if name in written}
        found[key] = {
            "definition": digest(sorted(definition.items())),
            "judging": judging_digest(each, project),
            "answer": of_eval(each, project),
        }
    return found


class EmptyCache:
    def __init__(self):
        self.asked_for = []

    def read(self, name):
        self.asked_for.append(name)


def keys_looked_up(call):
    async def look_up(models):
        with suppress(Unavailable):
            await models.session(models.account(), sample=1, cache="only").exchange(call)

    with_models(look_up, cache=(cache := EmptyCache()))
    return cache.asked_for


def cache_keys():
    calls = {}
    for provider in ("openai", "openai-responses", "anthropic"):
        model = Model(provider=provider, model="small", base_url=URL, headers={"X-Team": "a"})
        tools = [OfferedTool("shop.find", "Finds", SCHEMA)]
        requests = {
            "plain": Request(model, ["Hi"]),
            "params": Request(model, ["Hi"], "Be brief", params={"max_tokens": 50}),
            "schema": Request(model, ["Hi"], schema=SCHEMA),
            "tools": Request(model, ["Hi"], tools=tools),
            "judge": judge_request(model, "Is kind", "Hi", []),
        }
        calls |= {f"{provider} {name}": to_call(request) for name, request in requests.items()}
    for path in ("/chat/completions", "/responses", "/messages", "/embeddings"):
        model = Model(
            provider="anthropic" if path == "/messages" else "openai", model="small", base_url=URL
        )
        body = {"model": "small", "stream": True}
        calls[f"own code {path}"] = apps_call(model, path, body)
    return {name: keys_looked_up(call) for name, call in calls.items()}


def test_every_kind_of_step_keeps_its_fingerprint(project):
    assert step_digests(project) == pinned("steps")


def test_every_kind_of_check_and_eval_keeps_its_digests(project):
    assert eval_digests(project) == pinned("evals")


def test_every_wire_format_keeps_its_cache_keys():
    """A call also looks up the forms that it may fall back on, such as one with a lower cap."""
    looked_up, keys = cache_keys(), pinned("cache")
    assert looked_up.keys() == keys.keys()
    assert [name for name, key in keys.items() if key not in looked_up[name]] == []
