"""Times `evalbot run` on quick code evals in each sandbox, against a container for each.

python -m benchmarks.sandbox --image IMAGE_WITH_NODE_AND_PYTHON
"""

import argparse
import asyncio
import os
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.scaling import measure, write
from evalbot.engine.scheduling import for_each
from evalbot.sandbox.protocol import CodeJob
from evalbot.sandbox.sandboxes import Sandboxes
from evalbot.spec.settings import SandboxSettings, Settings

CODE = 'return {"page": trigger["priority"] > 500}'
LONE_JOBS = 48


def project(language, count):
    expect = "expect: [{{path: page, equals: {}}}]\n"
    return {"workflows/w.yaml": f"steps:\n  s:\n    kind: {language}\n    code: '{CODE}'\n"} | {
        f"evals/w/e{n}.yaml": f"step: s\ntrigger: {{priority: {n}}}\n" + expect.format(n > 500)
        for n in range(count)
    }


async def seconds_for_a_lone_job(language):
    """With no process to start and no file to read, and as many at once as a run has."""

    async def alone(number):
        async with Sandboxes("docker", environ=os.environ, notify=print) as sandboxes:
            job = CodeJob(language, CODE, {"trigger": {"priority": number}}, timeout=60)
            assert (await sandboxes.run(job, SandboxSettings())).value == {"page": False}

    began = time.perf_counter()
    await for_each(range(LONE_JOBS), alone, Settings().concurrency)
    return (time.perf_counter() - began) / LONE_JOBS


def row(language, count, rounds):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), project(language, count), "http://127.0.0.1/unused")
        # The sides take turns, so that a busy spell on the machine slows them all.
        timings = [
            (
                measure(folder, 1, "run", "--sandbox", "local")[0],
                measure(folder, 1, "run", "--sandbox", "docker")[0],
                asyncio.run(seconds_for_a_lone_job(language)) * count,
            )
            for _ in range(rounds)
        ]
    local, docker, each = map(median, zip(*timings, strict=True))
    return f"| {language} | {local:.2f} s | {docker:.2f} s | {each:.0f} s | {each / docker:.0f}x |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", help="by default, EVALBOT_IMAGE or the stock images")
    parser.add_argument("--evals", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.image:
        os.environ["EVALBOT_IMAGE"] = arguments.image
    print("| language | local | Docker | a container for each | gain |")
    for language in ("python", "javascript"):
        print(row(language, arguments.evals, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
