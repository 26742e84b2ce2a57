"""Faults of the model's server, the workers and the disk, and a run that is killed."""

import asyncio
import os
import time
from unittest.mock import patch

from tests.support.containers import containers_of, workers_of
from tests.support.model_server import Drop, Fail, Say

PATIENCE = "evalbot.models.lane.PATIENCE_SECONDS"
GARBAGE = [
    "",
    "<html>Bad gateway</html>",
    '{"choices": [{"message": {"content": "ye',
    "null",
    "[]",
    '{"choices": []}',
    '{"choices": [{"message": null}]}',
    '{"error": {"message": "overloaded"}}',
    "\x00\x1b[2J",
]
STEPS = {
    "ask": {"kind": "llm", "prompt": "Well?"},
    "python": {"kind": "python", "code": "import time\ntime.sleep(0.2)\nreturn {'text': 'yes'}"},
    "node": {
        "kind": "javascript",
        "code": "await new Promise((done) => setTimeout(done, 200)); return {text: 'yes'};",
    },
}
ASKS = """
import json, os, urllib.request

def run(prompt):
    body = json.dumps({"model": "test", "messages": [{"role": "user", "content": prompt}]})
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    reply = json.load(urllib.request.urlopen(url, body.encode()))
    return {"text": reply["choices"][0]["message"]["content"]}
"""


def _misbehave(rig, reply):
    rate = rig.random.uniform(0.3, 0.9)
    rig.server.respond = lambda _: reply() if rig.random.random() < rate else "yes"
    rig.write(STEPS)
    with patch("evalbot.models.lane.FIRST_BACKOFF", 0.02), patch(PATIENCE, 1):
        rig.run("w:ask")


def model_stalls(rig):
    _misbehave(rig, lambda: rig.random.choice([Drop(delay=0.25), Say("yes", delay=0.5)]))


def model_resets(rig):
    _misbehave(rig, Drop)


def model_sends_garbage(rig):
    choose = rig.random.choice
    _misbehave(rig, lambda: Fail(choose([200, 200, 400, 502]), choose(GARBAGE)))


def killed_worker(rig, mode="local"):
    rig.write(STEPS, rig.some_evals(2), mode)
    process = rig.start(rig.random.choice(["w:python", "w:node"]))
    rig.wait_for(lambda: workers_of(process.pid, mode), process, every=0.05)
    time.sleep(rig.random.uniform(0, 0.7))
    rig.kill_workers(process, mode)
    rig.finish(process)


def killed_container(rig):
    killed_worker(rig, "docker")


def full_disk(rig):
    rig.write(STEPS, rig.some_evals(2))
    rig.finish(rig.start(file_size=rig.random.choice([0, 100, 1000, 5000])))


def killed_while_writing(rig):
    rig.write(STEPS)
    rig.run("w/ask/passed")
    rig.repo.replace("workflows/w.yaml", "Well?", "And now?")
    folder = rig.repo.root / ".evalbot" / rig.random.choice(["runs", "traces", "cache", "usage"])
    before = len(os.listdir(folder))
    process = rig.start("w:ask")
    rig.wait_for(lambda: len(os.listdir(folder)) > before, process)
    process.kill()
    rig.finish(process)
    assert rig.repo.evalbot("usage", "--json").json["warnings"] == []


def killed_with_containers(rig):
    rig.write(STEPS, rig.some_evals(2), "docker")
    process = rig.start("w:python")
    rig.wait_for(lambda: containers_of(process.pid), process, every=0.02)
    process.kill()
    rig.finish(process)
    rig.run("w:python")


def killed_while_paying(rig, command=None, is_own_code=None):
    """A call keeps its slot until its reply is stored, so each request vouches for an earlier."""
    command = command or rig.random.choice(["run", "check"])
    is_own_code = rig.random.random() < 0.5 if is_own_code is None else is_own_code
    step = {"kind": "llm", "prompt": "old {{ inputs.n }}"}
    if is_own_code:
        step = {"kind": "python", "call": "app:run", "with": {"prompt": step["prompt"]}}
    slots, answered = 2, rig.random.randint(1, 5)
    rig.write({"s": step}, (), concurrency=slots)
    for n in range(8):
        spec = {"step": "s", "inputs": {"n": n}, "expect": [{"path": "text", "equals": "yes"}]}
        rig.repo.write({f"evals/w/passed-{n}.yaml": spec})
    rig.repo.commit({"app.py": ASKS})
    rig.repo.replace("workflows/w.yaml", "old", "new")
    # Either all replies so far are known to have arrived, or the kill falls among them.
    is_held, requests = rig.random.random() < 0.5, rig.server.requests

    async def respond(_):
        await asyncio.sleep(600 if is_held and len(requests) > answered else 0)
        return "yes"

    rig.server.respond = respond
    arguments = ["--base", "HEAD"] if command == "check" else []
    process = rig.start(*arguments, command=command)
    rig.wait_for(lambda: len(requests) >= answered + slots, process)
    process.kill()
    rig.finish(process)

    counted = rig.repo.evalbot("usage", "--json").json["total"]["calls"]
    cached = len(list(rig.repo.root.glob(f".evalbot/cache/{'[0-9a-f]' * 64}.json")))
    asked = len(requests)
    assert asked - slots <= cached <= counted <= (answered if is_held else asked), (
        f"of {asked} requests, {cached} replies are cached and {counted} counted"
    )
    first = {request.prompt for request in requests}
    rig.server.respond = "yes"
    assert rig.run()["totals"]["passed"] == 8
    assert len(first & {request.prompt for request in requests[asked:]}) <= slots
    assert rig.repo.evalbot("usage", "--json").json["total"]["calls"] >= counted + (8 - cached)


def two_at_once(rig):
    rig.write(STEPS)
    for process in [rig.start("w:ask"), rig.start("w:ask")]:
        assert rig.finish(process)["totals"]["error"] == 0
    assert rig.repo.evalbot("usage", "--json").json["total"]["calls"] == len(rig.server.requests)
