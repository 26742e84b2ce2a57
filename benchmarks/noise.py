"""How often the gate goes red, for known pass rates. Drives evalbot's own decision code.

python -m benchmarks.noise [--checks 5000] [--seed 1]
"""

import argparse

from tests.support.noise import SCENARIOS, Scenario, simulate

# Beyond what the gate promises.
LIMITS = [Scenario(50, 0.7, 0.7, steps=10), Scenario(50, 0.5, 0.5), Scenario(1, 0.9, 0.3)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print("| true pass rate, base → head | red checks | samples an eval |\n|---|---|---|")
    for scenario in SCENARIOS + LIMITS:
        figures = simulate(scenario, arguments.checks, arguments.seed)
        print(
            f"| {scenario.name} | {figures.red:.1%} | {figures.samples_an_eval:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
