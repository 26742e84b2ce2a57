"""Holds selection by footprint against replaying everything.

python -m benchmarks.selection FOLDER BASE..HEAD[,HEAD...] ...

FOLDER is a repository with evals. `benchmarks.deception` does the same with generated changes.
"""

import argparse
import os
import random
import shutil
import sys
import tempfile
from dataclasses import dataclass

from benchmarks.shop_apps import CHANGES, shop
from tests.support.repos import Repo


@dataclass(frozen=True)
class Comparison:
    # How many evals each way replayed.
    selected: int
    everything: int
    gate: str
    differences: list[str]


def _environment(cache):
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    return {"PATH": path, "EVALBOT_CACHE_DIR": str(cache)}


def compare_all(repo, base, heads):
    """The base is run first, as a night would, and each head starts from what that left."""
    with tempfile.TemporaryDirectory() as folder:
        repo.git("switch", "--detach", base)
        os.mkdir(night := f"{folder}/night")
        before = repo.run(env=_environment(night)).evals
        for number, head in enumerate(heads):
            repo.git("switch", "--detach", head)
            cache = shutil.copytree(night, f"{folder}/{number}")
            yield _compare(repo, base, before, _environment(cache))


def _compare(repo, base, before, env):
    check = "check", "--base", base, "--no-fix", "--json"
    narrow = repo.evalbot(*check, env=env)
    # Where nothing is left out, that was the replay of everything.
    is_whole = narrow.evals.keys() == before.keys()
    whole = narrow if is_whole else repo.evalbot(*check, "--no-cache", env=env)
    differences = []
    for key, result in whole.evals.items():
        if key in narrow.evals and narrow.evals[key]["verdict"] != result["verdict"]:
            differences.append(f"{key} is {narrow.evals[key]['verdict']}, not {result['verdict']}")
        # Stricter than its verdict: an eval that is left out may not even give another output.
        elif key not in narrow.evals and any(
            result[field] != before[key][field] for field in ("outcome", "output")
        ):
            differences.append(f"{key} was left out, and is {result['verdict']}")
    if narrow.code != whole.code:
        differences.append(f"the exit code is {narrow.code}, not {whole.code}")
    if _untested(narrow) != _untested(whole):
        differences.append(f"untested are {_untested(narrow)}, not {_untested(whole)}")
    return Comparison(len(narrow.evals), len(whole.evals), whole.json["gate"], differences)


def _untested(ran):
    return {row["file"]: row["lines"] for row in ran.json["coverage"] if row["tested"] is False}


def play_changes(seed, folder):
    """One to three of the shop's changes at once."""
    chance = random.Random(seed)
    language = chance.choice(list(CHANGES))
    repo = Repo(folder)
    base = repo.commit(shop(language, **chance.choice([{}, {"watch": []}])))
    changes = {
        c.file: c for c in chance.sample(list(CHANGES[language].values()), chance.randint(1, 3))
    }
    for change in changes.values():
        change.apply(repo)
    [comparison] = compare_all(repo, base, [repo.commit()])
    return comparison


def summary(comparisons):
    selected, everything = (
        sum(getattr(c, n) for c in comparisons) for n in ("selected", "everything")
    )
    wrong = sum(bool(comparison.differences) for comparison in comparisons)
    saved = (
        f"{selected} of {everything} evals replayed ({1 - selected / max(everything, 1):.0%} saved)"
    )
    return f"{len(comparisons)} changes, {wrong} with other verdicts by footprint; {saved}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("changes", nargs="+", metavar="BASE..HEAD")
    arguments = parser.parse_args()
    repo, comparisons = Repo(arguments.folder), []
    for change in arguments.changes:
        base, _, heads = change.partition("..")
        for head, found in zip(
            heads.split(","), compare_all(repo, base, heads.split(",")), strict=True
        ):
            comparisons.append(found)
            counts = f"{found.selected} of {found.everything} replayed"
            print(f"{head}: {found.gate}, {counts}", *found.differences, sep="; ", flush=True)
    print(summary(comparisons))
    sys.exit(any(comparison.differences for comparison in comparisons))


if __name__ == "__main__":
    main()
