"""How often a fix undoes only the bad hunk of three, and whether its counts are true.

    python benchmarks/fixes.py [--seed 1] [--cases 5]

Each step of the corpus gets one eval for each recorded run. A change edits three lines: one by a
mutant that the evals catch, and two by mutants that they do not, which stand for good edits.
"""

import argparse
import contextlib
import functools
import io
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from evalbot.cli import exit_code_of
from evalbot.documents.editing import set_value
from evalbot.loading.loader import Loader
from evalbot.mutation.mutants import mutants_of
from evalbot.repo.working_tree import WorkingTree

CORPUS = Path(__file__).resolve().with_name("assistant_steps")
MOST_DRAWS = 10


def evalbot(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exit_code_of([*arguments, "--json"])
    return json.loads(printed.getvalue())


def git(*arguments, given=None):
    who = "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"
    environ = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(
        ["git", *who, *arguments], input=given, env=environ, check=True, capture_output=True
    )


def failing():
    return {e["id"] for e in evalbot("run")["evals"] if e["outcome"] != "passed"}


def eval_from(run, key):
    *upstream, (_, own) = run["steps"].items()
    stubs = {}
    for call in own.get("calls", ()):
        answer = {"fails": call["error"]} if call.get("error") else {"returns": call["answer"]}
        stubs.setdefault(call["tool"], []).append(answer)
    outcome = {"status": "failed"} if own.get("error") else {"equals": own["output"]}
    fixture_keys = "output", "status", "error"
    return {
        "step": key,
        "trigger": run["trigger"],
        "inputs": run["inputs"],
        "now": run["created"],
        "steps": {k: {n: v[n] for n in fixture_keys if n in v} for k, v in upstream},
        "stubs": stubs,
        "expect": [outcome],
    }


class Step:
    """One step of the corpus, in a repository of its own in the current folder."""

    def __init__(self, workflow):
        self.key, step = list(workflow.steps.items())[-1]
        self.file, self.code = Path(workflow.file), step.code
        self.original = (CORPUS / self.file).read_bytes()
        self.mutants = [m for m in mutants_of(step.kind, step.code) if self.is_one_line(m)]
        self.is_caught = functools.cache(lambda mutant: self.fails_with([mutant]))
        self.file.parent.mkdir()
        self.write([])
        shutil.copy(CORPUS / "evalbot.yaml", ".")
        Path("evals", workflow.name).mkdir(parents=True)
        runs = (CORPUS / "runs" / f"{workflow.name}.jsonl").read_text().splitlines()
        for number, run in enumerate(map(json.loads, runs)):
            text = json.dumps(eval_from(run, self.key))
            Path("evals", workflow.name, f"{number}.yaml").write_text(text)
        assert not failing(), workflow.name
        git("init")
        git("add", ".")
        git("commit", "-m", "Base")

    def is_one_line(self, mutant):
        ours, theirs = mutant.code.split("\n"), self.code.split("\n")
        if len(ours) != len(theirs):
            return False
        return [n for n, line in enumerate(ours, 1) if line != theirs[n - 1]] == [mutant.line]

    def with_mutants(self, mutants):
        lines = self.code.split("\n")
        for mutant in mutants:
            lines[mutant.line - 1] = mutant.code.split("\n")[mutant.line - 1]
        return set_value(self.original, ["steps", self.key, "code"], "\n".join(lines))

    def write(self, mutants):
        self.file.write_bytes(self.with_mutants(mutants))

    def fails_with(self, mutants):
        self.write(mutants)
        return bool(failing())

    def draw(self, chance):
        """Writes a change, and returns its two good edits; None if the step has no such change."""
        for _ in range(MOST_DRAWS):
            found, lines = {False: [], True: []}, set()
            for mutant in chance.sample(self.mutants, len(self.mutants)):
                if mutant.line not in lines and len(lines) < 3:
                    is_bad = self.is_caught(mutant)
                    if len(found[is_bad]) < (1 if is_bad else 2):
                        found[is_bad].append(mutant)
                        lines.add(mutant.line)
            good, bad = found[False], found[True]
            if len(lines) == 3 and not self.fails_with(good) and self.fails_with(good + bad):
                return good
        return None


def measure(step, good, tally, seconds):
    started = time.perf_counter()
    report = evalbot("check", "--base", "HEAD")
    seconds.append(time.perf_counter() - started)
    tally["changes"] += 1
    for fix in report["fixes"]:
        before = failing()
        git("apply", given=fix["patch"].encode())
        after = failing()
        replayed = [before - after, before & after, after - before]
        shown = [set(fix[name]) for name in ("fixes", "still_failing", "breaks")]
        tally["fixes shown"] += 1
        tally["with counts other than a run's"] += shown != replayed
        tally["that keep exactly the good hunks"] += step.file.read_bytes() == step.with_mutants(
            good
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=5, help="changes to draw for each step")
    options = parser.parse_args()
    tally, seconds, steps = Counter(), [], set()
    for name, workflow in Loader().load(WorkingTree(CORPUS, None)).workflows.items():
        chance = random.Random(f"{options.seed} {name}")
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            step = Step(workflow)
            for _ in range(options.cases):
                if good := step.draw(chance):
                    measure(step, good, tally, seconds)
                    steps.add(name)
        print(f"{name}: {tally['changes']} changes so far", file=sys.stderr)
    print(f"{len(steps)} steps, " + ", ".join(f"{count} {what}" for what, count in tally.items()))
    print(f"a check with its fix: {statistics.median(seconds):.2f} s at the median")
    kept = tally["that keep exactly the good hunks"] / tally["changes"]
    return 0 if kept >= 0.95 and not tally["with counts other than a run's"] else 1


if __name__ == "__main__":
    raise SystemExit(main())
