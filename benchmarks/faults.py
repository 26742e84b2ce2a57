"""Runs evalbot under faults, and looks for a wrong result, a damaged record or a hang.

python -m benchmarks.faults --image IMAGE_WITH_NODE_AND_PYTHON [--runs 200] [--seed 1]
"""

import argparse
import sys
import tempfile

from tests.support.faults import FAULTS, Rig
from tests.support.model_server import ModelServer
from tests.support.repos import Repo


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments, wrong = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as folder, ModelServer(validate=False) as server:
        rig = Rig(Repo(folder), server, arguments.image, arguments.seed)
        for number in range(arguments.runs):
            fault = list(FAULTS)[number % len(FAULTS)]
            try:
                rig.suffer(fault)
            except AssertionError as error:
                wrong += 1
                print(f"run {number + 1}, {fault}: {error}", flush=True)
    print(f"{wrong} of {arguments.runs} runs went wrong; results: {dict(rig.outcomes)}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
