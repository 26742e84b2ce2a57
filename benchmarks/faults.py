"""Runs evalbot under faults, and looks for a wrong result, a lost record, a leftover or a hang.

python -m benchmarks.faults --image IMAGE_WITH_NODE_AND_PYTHON [--rounds 1000] [--seed 0]

The rounds are numbered from --seed on. A round's number decides its fault and what that draws, so
a long run can be split, and one round can be repeated. A hang ends it all, with the stacks.
"""

import argparse
import faulthandler
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from tests.support.faults import FAULTS
from tests.support.faults.rig import HANG_SECONDS, Rig
from tests.support.model_server import ModelServer

# A round in Docker takes three times as long, and so comes a third as often.
TURNS = [*FAULTS, *2 * [name for name in FAULTS if "container" not in name]]


def play(number, fault, image):
    """The round's results, or a failed assertion."""
    with tempfile.TemporaryDirectory() as folder, ModelServer(validate=False) as server:
        rig = Rig(Path(folder), server, image if "container" in fault else None, number)
        faulthandler.dump_traceback_later(HANG_SECONDS + 10, exit=True)
        rig.suffer(FAULTS[fault])
        return rig.outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=TURNS, metavar="FAULT")
    arguments, wrong, outcomes = parser.parse_args(), 0, Counter()
    for number in range(arguments.seed, arguments.seed + arguments.rounds):
        fault, began = arguments.only[number % len(arguments.only)], time.monotonic()
        print(number, fault, end=" ", flush=True)
        try:
            outcomes += (found := play(number, fault, arguments.image))
            print(f"{time.monotonic() - began:.1f} s", dict(found))
        except Exception:
            wrong += 1
            print("WRONG", traceback.format_exc())
    print(f"{wrong} of {arguments.rounds} rounds went wrong; results: {dict(outcomes)}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
