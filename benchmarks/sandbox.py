"""Times quick code jobs on each back end, against a container for each job.

python benchmarks/sandbox.py --image IMAGE_WITH_NODE_AND_PYTHON
"""

import argparse
import asyncio
import os
import statistics
import time

from evalbot.sandbox.protocol import Job, Language
from evalbot.sandbox.sandboxes import Sandboxes
from evalbot.spec.settings import SandboxMode, SandboxSettings

CODE = 'return {"page": steps["classify"]["output"]["priority"] > 500}'
SIDES: list[tuple[str, SandboxMode, Language]] = [
    ("Python, local", "local", "python"),
    ("Python, Docker", "docker", "python"),
    ("Node, local", "local", "javascript"),
    ("Node, Docker", "docker", "javascript"),
    ("QuickJS, local", "local", "javascript"),
]


async def measure(
    name: str, mode: SandboxMode, language: Language, image: str | None, count: int
) -> tuple[float, float, float]:
    """Seconds for the first job, for `count` more, and for the whole run with its cleanup."""
    environ = {} if name.startswith("QuickJS") else os.environ

    async def one(number: int) -> None:
        variables = {"steps": {"classify": {"output": {"priority": number}}}}
        job = Job(language, CODE, variables, timeout=60)
        result = await sandboxes.run(job, SandboxSettings(image=image))
        if result.value != {"page": number > 500}:
            raise SystemExit(f"{name}: wrong result {result}")

    began = time.perf_counter()
    async with Sandboxes(mode, environ=environ, notify=print) as sandboxes:
        await one(0)
        warm = time.perf_counter()
        await asyncio.gather(*map(one, range(count)))
        done = time.perf_counter()
    return warm - began, done - warm, time.perf_counter() - began


async def main(image: str | None, jobs: int, rounds: int) -> None:
    timings: dict[str, list[tuple[float, float, float]]] = {name: [] for name, _, _ in SIDES}
    # The sides take turns, so that a busy spell on the machine slows them all.
    for _ in range(rounds):
        for side in SIDES:
            timings[side[0]].append(await measure(*side, image, jobs))
    print(f"{jobs} jobs, median of {rounds} rounds")
    for name, rows in timings.items():
        first, rest, whole = map(statistics.median, zip(*rows, strict=True))
        each = 1000 * rest / jobs
        print(f"{name:16} first job {first:.2f} s, then {each:.2f} ms a job, {whole:.2f} s in all")
    for side in SIDES:
        if side[1] == "docker":
            alone = [(await measure(*side, image, 0))[2] for _ in range(5)]
            print(
                f"{side[0]:16} a container for each job: {1000 * statistics.median(alone):.0f} ms"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", help="by default, EVALBOT_IMAGE or the stock images")
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    asyncio.run(main(**vars(parser.parse_args())))
