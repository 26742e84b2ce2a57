"""A marker in every place that a secret can be, every command and event, and a search of it all."""

import asyncio
import base64
import gzip
import itertools
import json
import re

import pytest
from mcp import Client

from evalbot import cli
from evalbot.forges.actions.main import HANDLERS
from evalbot.mcp.server import server_for
from evalbot.spec.batches import NIGHT_CRON
from tests.support import github_events as events
from tests.support.github_server import TOKEN, GitHub
from tests.support.github_state import COMMITTER, Token
from tests.support.model_server import Fail, ModelServer
from tests.support.needs import docker_image
from tests.support.records import jsonl
from tests.support.runner import Job
from tests.support.tool_server import ToolServer

MARK = "Mark3rMark3r"
# `SPARE` is the key of a model that no step asks.
VARIABLES = ["MODEL_KEY", "OPENAI_API_KEY", "SHOP_TOKEN", "UNRELATED_SECRET", "SPARE"]
ENV = {name: f"{MARK}-{name}" for name in VARIABLES}
DOTENV = {".env": f"MAIL_PASSWORD={MARK}-dotenv"}
IMPORTED = {
    "workflow": "w",
    "trigger": {"url": f"https://maps.example/x?key={MARK}-imported"},
    "steps": {"ask": {"output": {"text": f"OPENAI_KEY: {MARK}-said", "data": None}}},
}
# Prints what a curious step can find: its variables, its parent's, and the files around it.
SNOOP = """
import os, pathlib
found = [str(os.environ)]
for path in [*pathlib.Path(".").rglob("*"), pathlib.Path(f"/proc/{os.getppid()}/environ")]:
    try:
        found.append(path.read_text())
    except (OSError, ValueError):
        pass
"""
ASK = """
import json, urllib.request
body = {"model": "test", "messages": [{"role": "user", "content": "hi"}]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
headers = {"content-type": "application/json"}
request = urllib.request.Request(url, json.dumps(body).encode(), headers)
print(found, urllib.request.urlopen(request).read())
"""
# The message is cut at some length, where it may halve a secret.
THROW = "raise ValueError(str(tools.call('shop.get', {'id': %r})) * 50)"


def workflow(word):
    steps = {
        "ask": {"kind": "llm", "prompt": word},
        "shop": {"kind": "tool", "tool": "shop.get", "with": {"id": word}},
        "inline": {"kind": "python", "code": f"{SNOOP}return [found, {word!r}]"},
        "node": {"kind": "javascript", "code": f"return [process.env, {word!r}]"},
        "app": {"kind": "command", "run": f"python3 app.py {word}"},
        "throws": {"kind": "python", "code": THROW % word},
        "refused": {"kind": "llm", "prompt": f"refuse {word}"},
    }
    undrafted = {"examples": [{}], "steps": {key: steps[key] for key in ("shop", "ask")}}
    return {"workflows/w.yaml": {"steps": steps}, "workflows/new.yaml": undrafted}


def project(model, shop, sandbox):
    endpoint = {
        "model": "test",
        "base_url": f"{model.url}?key={MARK}-query",
        "api_key_env": "MODEL_KEY",
        "headers": {"X-Api-Token": f"{MARK}-header"},
    }
    http = {
        "url": shop.url + "/{{ args.id }}?token={{ env.SHOP_TOKEN }}&api_key=" + MARK + "-url",
        "headers": {"Authorization": f"Bearer {MARK}-tool-header"},
    }
    settings = {
        "models": {"default": endpoint, "spare": endpoint | {"api_key_env": "SPARE"}},
        "tools": {"shop.get": {"mutating": False, "http": http}},
        "egress": [shop.host],
        "sandbox": sandbox,
        "concurrency": 2,
    }
    return workflow("one") | {
        "evalbot.yaml": settings,
        "app.py": SNOOP + ASK,
        ".gitignore": ".env\n",
    }


def change():
    """Its evals fail, so that reports show the outputs and the assistant is asked."""
    files = workflow("two")
    for key in files["workflows/w.yaml"]["steps"]:
        files[f"evals/w/{key}.yaml"] = {"step": key, "expect": [{"path": "a", "equals": 0}]}
    return files


def is_to_the_assistant(request):
    return (request.system or "").startswith(("You mend", "You write a regression test"))


def echo(request):
    seen = f"{dict(request.headers)} {request.query} {list(ENV.values())} {MARK}-dotenv"
    seen += f" sk-{MARK}-reply password: {MARK}-reply"
    if "regression test" in (request.system or "") and len(request.messages) > 2:
        return "expect: [{path: text, contains: password}]"
    return Fail(400, seen) if request.prompt.startswith("refuse") else seen


@pytest.fixture
def servers(monkeypatch):
    def answer(request):
        own = {"api_key": f"{MARK}-answer", "note": f"sk_live_{MARK} or {MARK}-answer"}
        return 200, {}, json.dumps([request.path, dict(request.headers), own])

    monkeypatch.setattr("evalbot.fixes.target.MOST_FREE", 0)
    monkeypatch.setattr("evalbot.fixes.target.MOST_OF_OWN_CODE", 0)
    monkeypatch.setattr("evalbot.fixes.target.MOST_PAID", 0)
    with ModelServer(echo, validate=False) as model, ToolServer(answer) as shop:
        yield model, shop


def texts_in(*folders):
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        data = path.read_bytes()
        text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode(errors="replace")
        yield text
        if path.suffix == ".html":
            for parcel in re.findall(r'type="text/plain">(.*?)<', text):
                yield gzip.decompress(base64.b64decode(parcel)).decode()


def assert_clean(texts, model, shop):
    assert f"{MARK}-MODEL_KEY" in model.requests[0].headers["authorization"]
    assert f"{MARK}-SHOP_TOKEN" in shop.requests[0].path
    assert any("[redacted]" in text for text in texts)
    asked = [json.dumps(request.body) for request in model.requests if is_to_the_assistant(request)]
    assert any("You mend" in text and "[redacted]" in text for text in asked)
    assert any("regression test" in text and "redacted" in text for text in asked)
    as_git_sends_it = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
    for text in [*texts, *asked]:
        for secret in (MARK[:6], TOKEN, as_git_sends_it):
            assert secret not in text, text[max(0, text.index(secret) - 200) :][:300]


async def answers_over_mcp(repo):
    calls = {
        "run_eval": {"id": "w"},
        "get_eval_run": {},
        "list_eval_runs": {},
        "list_eval_decisions": {},
        "list_scores": {},
    }
    async with Client(server_for(repo.root)) as client:
        results = [await client.call_tool(*call) for call in calls.items()]
    assert not any(result.is_error for result in results)
    return [result.model_dump_json() for result in results]


def test_no_command_shows_or_stores_a_secret(repo, servers, tmp_path, monkeypatch):
    repo.commit(project(*servers, {"mode": "local"}))
    repo.git("remote", "add", "origin", f"https://user:{MARK}-remote@example.com/a.git")
    repo.write(change() | DOTENV | {"../run.jsonl": jsonl(IMPORTED)})
    rated = {"expect": [{"name": "n", "judge": "Good"}], "expected": {"human": {"n": True}}}
    repo.write({"../w/rated.yaml": {"step": "shop", **rated}})
    monkeypatch.setattr("webbrowser.open", lambda address: True)
    out, numbers = tmp_path / "out", itertools.count()

    def files(*kinds):
        return [f"--{kind}={out}/{next(numbers)}.{kind}" for kind in kinds]

    commands = [
        (1, "check", "--base", "HEAD", *files("markdown", "junit", "html")),
        (1, "fix", "--base", "HEAD", "--json"),
        (1, "run", "w/ask", "w/shop", "--variant", "HEAD", *files("html", "csv", "markdown")),
        (0, "view"),
        (1, "run", "--shard", "1/1", "--json"),
        (1, "merge", out / "shard.json", *files("markdown", "junit", "html")),
        (0, "show", *files("html")),
        (0, "diff", "--cases", *files("html")),
        *((0, "trace", view, "--eval", "w/shop") for view in ("show", "steps", "diff", "report")),
        (0, "score", "@1", "good", "1", "--comment", ENV["SPARE"]),
        (3, "judge", tmp_path / "w/rated.yaml", "--json"),
        (1, "update", "--base", "HEAD"),
        (0, "decisions"),
        (0, "decide", "w/shop", "wrong"),
        (1, "decide", "w/throws", "fix", "--json"),
        (3, "mutate", "w:throws"),
        (1, "exec", "w", "--json"),
        (0, "make", "@1", "shop"),
        (0, "make", "@1", "throws"),
        (1, "fork", "@1", "ask", "--prompt", "Again", "--json"),
        (0, "exec", "new"),
        (0, "draft", "new:ask"),
        (0, "draft", "new:shop"),
        (0, "import", tmp_path / "run.jsonl", "--json"),
        (0, "make", "@1", "ask"),
        (0, "show", "--json"),
        (0, "runs", "--json"),
        (0, "usage"),
        (0, "list"),
        (0, "lint"),
        (3, "doctor"),
        (2, "undo", ENV["MODEL_KEY"]),
        (2, "run", ENV["SPARE"]),
    ]
    # The first three read none of this; the others have their turn below.
    elsewhere = {"demo", "init", "schema", "mcp", "github"}
    assert {command[1] for command in commands} | elsewhere == set(cli.evalbot.list_commands(None))
    texts = []
    for code, *command in commands:
        ran = repo.evalbot(*command, env=ENV)
        assert ran.code == code, (command, ran.text)
        texts.append(ran.text)
        if "--shard" in command:
            (out / "shard.json").write_text(ran.out)
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    texts += asyncio.run(answers_over_mcp(repo))
    texts += texts_in(out, repo.root / ".evalbot", repo.root / "evals")
    assert_clean(texts, *servers)


def test_no_event_lets_a_secret_reach_a_container_or_github(repo, servers, tmp_path):
    first = repo.commit(project(*servers, {"mode": "docker", "image": docker_image()}))
    texts, handled = [], set()

    def run(event):
        job = Job(tmp_path / "runner", github, event, persist_credentials=True)
        job.checkout.write(DOTENV)
        done = job.evalbot(**ENV)
        assert "bug in evalbot" not in done.log
        handled.add(event.name)
        texts.extend([done.log, done.summary, *texts_in(job.temp, job.checkout.root / ".evalbot")])
        return done

    with GitHub(repo) as github:
        github.tokens[TOKEN] = Token(permissions=COMMITTER | {"issues": "write", "actions": "read"})
        done = run(events.pull_request(github, change()))
        outputs = {result["step"]: json.dumps(result["output"]) for result in done.report["evals"]}
        assert "OPENAI_BASE_URL" in outputs["app"]
        assert "environ(" in outputs["inline"]
        for command in (
            "rerun w/shop w/ask",
            "wrong w/shop",
            "update w/shop w/ask",
            "draft new:ask",
        ):
            run(events.comment(github, f"/eval {command}"))

        # The other events need no container.
        small = {path: text for path, text in change().items() if "/ask" in path or "/shop" in path}
        run(events.pull_request(github, small, number=8, file="pull_request.opened.fork"))
        run(events.workflow_run(github, number=8))
        run(events.merge_group(github, small))
        run(events.push("main", first, last := repo.commit(small)))
        for name, more in (
            ("schedule", {"schedule": NIGHT_CRON}),
            ("workflow_dispatch", {"ref": "refs/heads/main", "inputs": {"selector": "w"}}),
        ):
            event = events.sample(name, last)
            event.payload |= more
            run(event)
    assert handled == HANDLERS.keys()
    assert github.issues
    texts += (json.dumps(request.body) for request in github.requests)
    # What evalbot committed: drafts and the history.
    texts.append(repo.git("log", "--patch", "--all", "--", ":!evalbot.yaml"))
    assert "Drafted from" in texts[-1]
    assert_clean(texts, *servers)
