"""Times the action's own steps on a pull request with one code eval, cold and from its cache.

python -m benchmarks.action

GitHub is on loopback. The actions that it uses are stood in for, so the time
that a runner takes to find Python and to download the cache is not counted.
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from tests.github.files import BASE, HARMLESS
from tests.support.github_events import pull_request, push
from tests.support.github_server import GitHub
from tests.support.repos import Repo
from tests.support.runner import Job
from tests.support.runner_action import Action


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as name, GitHub(Repo(Path(name, "origin"))) as github:
        action, runner = Action(Path(name)), Path(name, "runner")
        own_steps = [step["name"] for step in action.definition["runs"]["steps"] if "run" in step]

        def timed(event):
            shutil.rmtree(runner, ignore_errors=True)
            done = action.run(Job(runner, github, event))
            assert (done.code, done.outputs["passed"]) == (0, "1"), done.log
            return [action.seconds.get(step, (0, 0)) for step in own_steps]

        base = github.origin.commit(BASE)
        event = pull_request(github, HARMLESS)
        cold = [timed(event) for _ in range(rounds)]
        timed(push("main", base, event.head))
        cached = [timed(event) for _ in range(rounds)]

    print(f"Median seconds of {rounds}, wall (CPU)\n{'':24}{'cold':16}cached")
    for index, step in enumerate([*own_steps, "All"]):
        part = slice(index, index + 1) if step in own_steps else slice(None)
        print(f"{step:24}{median(cold, part):16}{median(cached, part)}")


def median(jobs, part):
    wall, cpu = (statistics.median(sum(s[i] for s in job[part]) for job in jobs) for i in (0, 1))
    return f"{wall:.1f} ({cpu:.1f})"


if __name__ == "__main__":
    main()
