"""Times 20 evals of a small app in Docker: alone, and beside files that it has nothing to do with.

EVALBOT_IMAGE=IMAGE_WITH_NODE_AND_PYTHON python -m benchmarks.monorepo
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time

from tests.support.repos import Repo

CALLS = {"python": "app:run", "javascript": "app.mjs#run"}
APP = {
    "evalbot.yaml": {"sandbox": {"mode": "docker"}},
    "app.py": "def run(n):\n    open('note', 'x').close()\n    return n + 1\n",
    "app.mjs": "export const run = ({ n }) => n + 1;\n",
}


def add_app(repo: Repo, evals: int) -> None:
    repo.write(APP)
    for kind, call in CALLS.items():
        step = {"kind": kind, "call": call, "with": "{{ inputs }}"}
        repo.write({f"workflows/{kind}.yaml": {"steps": {"s": step}}})
        for n in range(evals):
            checked = {"step": "s", "inputs": {"n": n}, "expect": [{"equals": n + 1}]}
            repo.write({f"evals/{kind}/{n}.yaml": checked})


def add_the_rest(repo: Repo, files: int, megabytes: int) -> None:
    chance = random.Random(0)
    for n in range(files):
        path = repo.root / f"packages/p{n // 400}/m{n // 20}/f{n}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(chance.randbytes(500).hex())
    with (repo.root / "weights.bin").open("wb") as large:
        large.writelines(chance.randbytes(2**20) for _ in range(megabytes))


def seconds(repo: Repo, kind: str, runs: int) -> float:
    """The median for the whole command, from the start of Python."""
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        command = [sys.executable, "-m", "evalbot", "run", kind]
        ran = subprocess.run(command, cwd=repo.root, capture_output=True, text=True)
        times.append(time.perf_counter() - began)
        if ran.returncode:
            raise SystemExit(ran.stdout + ran.stderr)
    return statistics.median(times)


def main(evals: int, files: int, megabytes: int, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        alone, beside = Repo(f"{folder}/alone"), Repo(f"{folder}/beside")
        add_the_rest(beside, files, megabytes)
        for repo in (alone, beside):
            add_app(repo, evals)
            repo.commit()
        for kind in CALLS:
            small, large = (seconds(repo, kind, runs) for repo in (alone, beside))
            print(f"{kind:10} alone {small:.1f} s, beside {large:.1f} s: {large / small:.1f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"evals": 20, "files": 20_000, "megabytes": 130, "runs": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    main(**vars(parser.parse_args()))
