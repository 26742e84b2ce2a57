"""How often the gate goes red, for known pass rates. Drives evalbot's own decision code.

python -m benchmarks.noise [--checks 1000] [--seed 1] [--only TEXT]
"""

import argparse
import sys

from tests.support.noise import SCENARIOS, Scenario, simulate

# Beyond what the gate promises.
LIMITS = [
    Scenario(1, 0.9, 0.9),
    Scenario(1, 1, 0.8),
    Scenario(1, 1, 0.5, same_requests=True),
    Scenario(3, 1, 0.5, changed=1),
    Scenario(3, 0.7, 0.7),
    Scenario(50, 1, 0.5, changed=1),
    Scenario(50, 0.95, 0.05, changed=1),
    Scenario(50, 0.7, 0.7, steps=10),
    Scenario(200, 0.8, 0.8, rows=True),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="the rows whose names have this text")
    arguments = parser.parse_args()
    print("| true pass rate, base → head | red | safe | model calls an eval |\n|---|---|---|---|")
    missed = []
    for scenario in (s for s in SCENARIOS + LIMITS if arguments.only in s.name):
        red, safe, calls = simulate(scenario, arguments.checks, arguments.seed)
        print(f"| {scenario.name} | {red:.1%} | {safe:.1%} | {calls:.2f} |", flush=True)
        if not scenario.least_red <= red <= scenario.most_red or calls > scenario.most_calls:
            missed.append(scenario.name)
    if missed:
        sys.exit(f"missed their targets: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
