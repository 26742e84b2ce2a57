"""Times replays of the apps in examples/apps, in Docker, against a model that answers at once.

EVALBOT_IMAGE=IMAGE_WITH_NODE_AND_PYTHON python -m benchmarks.own_code
"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from unittest import mock

from evalbot.sandbox.own_code import program
from tests.support.model_server import ModelServer, UseTools
from tests.support.repos import Repo

APPS = Path(__file__).resolve().parents[1] / "examples/apps"


def measure(repo: Repo, server: ModelServer, app: str, replays: int) -> tuple[float, float]:
    """Seconds to the last of a replay's three model calls: the first replay, and later ones."""
    endings = []

    def respond(request):
        calls = [("shop_get_order", {"order_id": "7"})]
        calls += [("shop_refund", {"order_id": "7", "amount": 42})]
        if len(request.tool_answers) < len(calls):
            return UseTools(calls[len(request.tool_answers)])
        endings.append(time.perf_counter())
        return "Refunded."

    server.respond = respond
    began = time.perf_counter()
    ran = repo.run(app, "--no-cache", "--repeat", replays)
    if ran.code:
        raise SystemExit(ran.text)
    return endings[0] - began, statistics.median(b - a for a, b in pairwise(endings))


def overhead(repo: Repo, server: ModelServer, app: str, replays: int, pairs: int) -> float:
    """The share that observing adds to a warm replay: the median over pairs of runs."""
    real = program._environment

    def unobserved(*arguments):
        return {k: v for k, v in real(*arguments).items() if k != "EVALBOT_FOOTPRINT"}

    ratios = []
    for _ in range(pairs):
        with mock.patch.object(program, "_environment", unobserved):
            without = measure(repo, server, app, replays)[1]
        ratios.append(measure(repo, server, app, replays)[1] / without)
    return statistics.median(ratios) - 1


def main(apps: list[str], observing: bool, replays: int, pairs: int) -> None:
    with tempfile.TemporaryDirectory() as folder, ModelServer(validate=False) as server:
        repo = Repo(shutil.copytree(APPS, f"{folder}/apps"))
        endpoint = {"model": "any", "base_url": server.url}
        models = {vendor: endpoint | {"provider": vendor} for vendor in ("openai", "anthropic")}
        more = f"concurrency: 1\nmodels: {json.dumps(models)}\n"
        repo.write({"evalbot.yaml": repo.read("evalbot.yaml") + more})
        # Builds the layer, if it is not there.
        measure(repo, server, "plain_fetch", 2)
        for app in apps or sorted(path.stem for path in APPS.glob("workflows/*")):
            if observing:
                share = overhead(repo, server, app, replays, pairs)
                print(f"{app:18} observing adds {share:.0%}")
                continue
            first, later = measure(repo, server, app, replays)
            print(f"{app:18} first replay {first:.1f} s, then {later:.2f} s each")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apps", nargs="*", help="default: all six")
    parser.add_argument("--pairs", type=int, default=5, help="of runs, for --observing")
    parser.add_argument("--replays", type=int, default=10)
    parser.add_argument("--observing", action="store_true", help="time what footprints cost")
    main(**vars(parser.parse_args()))
