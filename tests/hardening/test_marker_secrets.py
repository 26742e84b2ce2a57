"""A marker in every place that a key can be, servers that echo them, and a search of everything."""

import base64
import gzip
import json

import pytest

from tests.support.github_events import pull_request
from tests.support.github_server import TOKEN, GitHub
from tests.support.model_server import Fail, ModelServer
from tests.support.needs import docker_image
from tests.support.runner import Job
from tests.support.tool_server import ToolServer

MARK = "marker-secret"
VARIABLES = ["MODEL_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "SHOP_TOKEN", "UNRELATED_SECRET"]
ENV = {name: f"{MARK}-{name}" for name in VARIABLES}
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


def steps(word):
    return {
        "ask": {"kind": "llm", "prompt": word},
        "shop": {"kind": "tool", "tool": "shop.get", "with": {"id": word}},
        "inline": {"kind": "python", "code": f"{SNOOP}return [found, {word!r}]"},
        "node": {"kind": "javascript", "code": f"return [process.env, {word!r}]"},
        "app": {"kind": "command", "run": f"python3 app.py {word}"},
        "refused": {"kind": "llm", "prompt": f"refuse {word}"},
    }


def project(model, shop, sandbox):
    endpoint = {
        "model": "test",
        "base_url": f"{model.url}?key={MARK}-query",
        "api_key_env": "MODEL_KEY",
        "headers": {"X-Api-Token": f"{MARK}-header"},
    }
    http = {
        "url": shop.url + "/{{ args.id }}?token={{ env.SHOP_TOKEN }}&api_key=" + MARK,
        "headers": {"Authorization": f"Bearer {MARK}-tool-header"},
    }
    settings = {
        "models": {"default": endpoint},
        "tools": {"shop.get": {"mutating": False, "http": http}},
        "egress": [shop.host],
        "sandbox": sandbox,
        "concurrency": 2,
    }
    # They fail, so that reports show the outputs.
    evals = {f"evals/w/{key}.yaml": {"step": key, "expect": [{"equals": 0}]} for key in steps("")}
    return evals | {
        "evalbot.yaml": settings,
        "workflows/w.yaml": {"steps": steps("one")},
        "app.py": SNOOP + ASK,
        ".gitignore": ".env\n",
    }


def echo(request):
    seen = f"{dict(request.headers)} {request.query}"
    return Fail(400, seen) if request.prompt.startswith("refuse") else seen


@pytest.fixture
def servers():
    def answer(request):
        return 200, {}, json.dumps([request.path, dict(request.headers)])

    with ModelServer(echo, validate=False) as model, ToolServer(answer) as shop:
        yield model, shop


def texts_in(*folders):
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        data = path.read_bytes()
        yield (gzip.decompress(data) if path.suffix == ".gz" else data).decode(errors="replace")


def assert_clean(texts, model, shop):
    assert f"{MARK}-MODEL_KEY" in model.requests[0].headers["authorization"]
    assert f"{MARK}-SHOP_TOKEN" in shop.requests[0].path
    assert any("[redacted]" in text for text in texts)
    as_git_sends_it = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
    for text in [*texts, *(json.dumps(request.body) for request in model.requests)]:
        for secret in (MARK, TOKEN, as_git_sends_it):
            assert secret not in text, text[max(0, text.index(secret) - 200) :][:300]


def test_no_command_shows_or_stores_a_key(repo, servers, tmp_path):
    repo.commit(project(*servers, {"mode": "local"}))
    repo.git("remote", "add", "origin", f"https://user:{MARK}-remote@example.com/a.git")
    repo.write({".env": f"KEY={MARK}-dotenv", "workflows/w.yaml": {"steps": steps("two")}})
    out = tmp_path / "out"
    files = [f"--{kind}={out}/{kind}" for kind in ("markdown", "junit", "html")]
    commands = [
        (3, "check", "--base", "HEAD", *files),
        (1, "run", "--json"),
        (0, "show"),
        (0, "diff"),
        (0, "trace", "report"),
        (3, "exec", "w"),
        (0, "runs", "--json"),
        (0, "make", "@1", "shop"),
        (0, "decisions"),
        (0, "usage"),
    ]
    texts = []
    for code, *command in commands:
        ran = repo.evalbot(*command, env=ENV)
        assert ran.code == code, (command, ran.text)
        texts.append(ran.text)
    texts += repo.evalbot("draft", "w:ask", env=ENV).text, repo.evalbot("lint", env=ENV).text
    texts += texts_in(out, repo.root / ".evalbot", repo.root / "evals")
    assert_clean(texts, *servers)


def test_no_key_reaches_a_container_or_github(repo, servers, tmp_path):
    repo.commit(project(*servers, {"mode": "docker", "image": docker_image()}))
    with GitHub(repo) as github:
        event = pull_request(github, {"workflows/w.yaml": {"steps": steps("two")}})
        job = Job(tmp_path / "runner", github, event, persist_credentials=True)
        done = job.evalbot(**ENV)
    outputs = {result["step"]: json.dumps(result["output"]) for result in done.report["evals"]}
    assert "OPENAI_BASE_URL" in outputs["app"]
    assert "environ(" in outputs["inline"]
    posted = json.dumps([github.comments, github.statuses])
    stored = texts_in(job.temp, job.checkout.root / ".evalbot")
    assert_clean([done.log, done.summary, posted, *stored], *servers)
