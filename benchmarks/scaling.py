"""Time and memory of whole `evalbot` processes as a project grows tenfold.

python benchmarks/scaling.py [--rounds 3] [WORK ...]

Model steps are answered at once by a server on loopback, in this process.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

from aiohttp import web

REPLY = {
    "choices": [{"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 20, "completion_tokens": 1},
}
EXPECT = "expect: [{path: text, equals: ok}]\n"


def serve():
    async def answer(request):
        await request.read()
        return web.json_response(REPLY)

    async def start():
        app = web.Application(client_max_size=2**30)
        app.router.add_post("/v1/chat/completions", answer)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}/v1"

    loop = asyncio.new_event_loop()
    url = loop.run_until_complete(start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return url


def workflow(steps):
    lines = (
        f"  s{n}: {{kind: llm, prompt: 'Step {n}: {{{{ trigger.q }}}}'}}\n" for n in range(steps)
    )
    return "steps:\n" + "".join(lines)


def evals(count, steps=1, name="w"):
    return {f"workflows/{name}.yaml": workflow(steps)} | {
        f"evals/{name}/e{n}.yaml": f"step: s{n % steps}\ntrigger: {{q: q{n}}}\n{EXPECT}"
        for n in range(count)
    }


def cases(count):
    rows = ({"case_id": n, "trigger": {"q": f"q{n}"}, "expected": "ok"} for n in range(count))
    return {
        "workflows/w.yaml": workflow(1),
        "d.jsonl": "".join(json.dumps(row) + "\n" for row in rows),
        "evals/w/e.yaml": "step: s0\ncases: d.jsonl\n" + EXPECT.replace("ok", "{$from: expected}"),
    }


def fixture(rows):
    lines = "".join(f"    - {{id: {n}, name: item {n}}}\n" for n in range(rows))
    return {
        "workflows/w.yaml": workflow(1),
        "evals/w/e.yaml": f"step: s0\ntrigger:\n  q:\n{lines}{EXPECT}",
    }


GROWING = {
    "evals": (evals, 1000),
    "cases": (cases, 1000),
    "rows": (cases, 10_000),
    "steps": (lambda count: evals(count, count), 200),
    "fixture rows": (fixture, 5000),
}


def write(root, files, url):
    model = {"model": "m", "base_url": url, "price": {"input": 0, "output": 0}}
    budget = {"per_eval_tokens": 10**9, "per_run_tokens": 10**9}
    files["evalbot.yaml"] = json.dumps({"models": {"default": model}, "budget": budget})
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def measure(root, rounds, *arguments):
    """Median seconds and MiB."""
    runs = []
    for _ in range(rounds):
        command = [sys.executable, "-m", "evalbot", *arguments, "--no-cache", "--json"]
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"{' '.join(arguments)} exited {child.returncode}")
        runs.append((time.perf_counter() - started, usage.ru_maxrss / 1024))
    return [median(column) for column in zip(*runs, strict=True)]


def grow(name, url, rounds):
    files, size = GROWING[name]
    figures = []
    for count in (size, size * 10):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), files(count), url)
            figures.append(measure(folder, rounds, "run"))
    (seconds, memory), (more_seconds, more_memory) = figures
    print(
        f"| {size:,} → {size * 10:,} {name} "
        f"| {seconds:.2f} s → {more_seconds:.2f} s ({more_seconds / seconds:.1f}x) "
        f"| {memory:.0f} → {more_memory:.0f} MiB ({more_memory / memory:.1f}x) |"
    )


def one_change(url, rounds):
    with tempfile.TemporaryDirectory() as folder:
        root, files = Path(folder), {}
        for number in range(500):
            files |= evals(20, 4, f"w{number}")
        write(root, files, url)
        git = ["git", "-C", folder, "-c", "user.name=b", "-c", "user.email=b@example.com"]
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "base"]):
            subprocess.run([*git, *arguments], check=True)
        (root / "workflows/w7.yaml").write_text(workflow(4).replace("Step 1", "Step one"))
        cold = measure(root, 1, "check", "--base", "HEAD")[0]
        warm = measure(root, rounds, "check", "--base", "HEAD")[0]
        everything = measure(root, rounds, "run")[0]
    print(
        f"one changed step among 10,000 evals in 500 workflows: {warm:.2f} s "
        f"({cold:.2f} s the first time); "
        f"replaying all: {everything:.2f} s ({everything / warm:.1f}x)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"any of {[*GROWING, 'check']}; default: all")
    parser.add_argument("--rounds", type=int, default=3)
    arguments, url = parser.parse_args(), serve()
    for name in arguments.work or [*GROWING, "check"]:
        if name == "check":
            one_change(url, arguments.rounds)
        else:
            grow(name, url, arguments.rounds)


if __name__ == "__main__":
    main()
