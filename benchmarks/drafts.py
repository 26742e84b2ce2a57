"""Drafts an eval for each step of the corpus, and has `mutate` count what the files kill.

python benchmarks/drafts.py [WORKFLOW...] [--held-out] [--keep FOLDER]
python benchmarks/drafts.py --speed
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from evalbot.cli.process import complete
from evalbot.commands.draft import draft
from evalbot.engine.options import Options
from evalbot.loading.loader import Loader
from evalbot.repo.edits import apply
from evalbot.repo.repository import Repository

CORPUS = Path(__file__).parent / "assistant_steps"


def evalbot(root: Path, *arguments: str) -> tuple[Any, float]:
    """The command's JSON, and the seconds that it took from start to exit."""
    command = [sys.executable, "-m", "evalbot", "-C", str(root), *arguments, "--json"]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"`{' '.join(arguments)}` failed:\n{done.stdout}{done.stderr}")
    return json.loads(done.stdout), time.perf_counter() - started


def quality(corpus: Path, root: Path, names: list[str]) -> None:
    shutil.copytree(corpus, root, dirs_exist_ok=True)
    rows = []
    for workflow in names or sorted(file.stem for file in (root / "workflows").iterdir()):
        seconds = draft_last_step(root, workflow)
        files = list((root / "evals" / workflow).iterdir())
        [result] = evalbot(root, "mutate", *map(str, files))[0]["steps"]
        lines = sum(len(file.read_text().splitlines()) for file in files)
        rows.append((result["killed"], result["total"], lines, seconds))
        print(f"{workflow:20} {rows[-1][0]:3} of {rows[-1][1]:3}, {lines:3} lines, {seconds:.1f} s")
        for survivor in result["survivors"]:
            print(f"    line {survivor['line']}: {survivor['before']} → {survivor['after']}")
    killed, total, lines, seconds = zip(*rows, strict=True)
    share = sum(killed) / sum(total)
    print(
        f"{len(rows)} steps: {sum(killed)} of {sum(total)} killed ({share:.1%}); "
        f"lines: median {statistics.median(lines):g}, most {max(lines)}; "
        f"seconds: median {statistics.median(seconds):.1f}, most {max(seconds):.1f}"
    )


def draft_last_step(root: Path, workflow: str) -> float:
    """Writes its draft as `evalbot draft` does, and returns the seconds that this took."""
    started = time.perf_counter()
    with Repository(root) as repository:
        *_, step = Loader().load(repository.working_tree()).workflows[workflow].steps
        drafted = complete(
            draft(repository, repository.working_tree(), f"{workflow}:{step}", Options())
        )
    if not drafted.edits:
        raise SystemExit(f"no draft of {workflow}: {drafted.report}")
    apply(root, drafted.edits)
    return time.perf_counter() - started


def speed(root: Path, rounds: int) -> None:
    """The worst case: evals so weak that nearly every mutant is replayed on all ten."""
    for language, rule, ending in [
        ("python", "if trigger['n'] > {}: total += 2", "while total > 9: total -= 9"),
        ("javascript", "if (trigger.n > {}) total += 2;", "while (total > 9) total -= 9;"),
    ]:
        start = "total = 0" if language == "python" else "let total = 0;"
        rules = [rule.format(10 * number) for number in range(14)]
        code = "\n".join([start, *rules, ending, "return total"])
        step = {"steps": {"add": {"kind": language, "code": code}}}
        write(root / language / "evalbot.yaml", {"sandbox": {"mode": "local"}})
        write(root / language / "workflows/sums.yaml", step)
        for number in range(10):
            spec = {"step": "add", "trigger": {"n": 15 * number}, "expect": [{"present": True}]}
            write(root / language / f"evals/sums/{number}.yaml", spec)
        ratios = []
        # The sides take turns, so that a busy spell on the machine slows both.
        for _ in range(rounds):
            _, plain = evalbot(root / language, "run", "--repeat", "100")
            report, mutated = evalbot(root / language, "mutate")
            ratios.append((mutated / plain, mutated, plain))
        ratio, mutated, plain = statistics.median_low(ratios)
        [step] = report["steps"]
        print(
            f"{language}: {step['total']} mutants ({step['killed']} killed, {step['timed_out']} of "
            f"them loop) in {mutated:.2f} s; 1,000 replays in {plain:.2f} s; ratio {ratio:.2f}"
        )


def write(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workflows", nargs="*")
    parser.add_argument("--held-out", action="store_true", help="the steps not used for tuning")
    parser.add_argument("--keep", type=Path, help="leave the drafts in this new folder")
    parser.add_argument("--speed", action="store_true", help="time `mutate` against plain replays")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.speed:
            speed(Path(folder), given.rounds)
        else:
            corpus = CORPUS / "held_out" if given.held_out else CORPUS
            quality(corpus, (given.keep or Path(folder)).resolve(), given.workflows)
