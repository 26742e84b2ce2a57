"""Checks of evals with known pass rates, decided by evalbot's own code."""

import asyncio
import math
import random
from typing import NamedTuple

from evalbot.engine import verdicts
from evalbot.engine.sample import Sample
from evalbot.engine.trial import Side, Trial
from evalbot.results import CheckResult, StepRun
from evalbot.spec.settings import Gate


class Scenario(NamedTuple):
    evals: int
    base: float
    head: float
    least_red: float = 0
    most_red: float = 1
    most_samples: float = math.inf
    steps: int = 1

    @property
    def name(self):
        evals = "one eval" if self.evals == 1 else f"{self.evals} evals of one step"
        evals = f"{self.evals} evals of {self.steps} steps" if self.steps > 1 else evals
        return f"{evals}, {self.base:.0%} → {self.head:.0%}"


SCENARIOS = [
    Scenario(50, 0.9, 0.9, most_red=0.01, most_samples=1.7),
    Scenario(50, 0.7, 0.7, most_red=0.03),
    Scenario(1, 0.95, 0.05, least_red=0.9),
    Scenario(1, 0.7, 0, least_red=0.9),
    Scenario(20, 1, 0.5, least_red=0.95),
    Scenario(1, 1, 0.5, least_red=0.2),
]

SAMPLES = {
    outcome: Sample(
        outcome=outcome,
        checks=[CheckResult(name="", outcome=outcome, index=0)],
        runs={"s": StepRun(asked_a_model=True)},
    )
    for outcome in ("passed", "failed")
}


class Figures(NamedTuple):
    red: float
    samples_an_eval: float


def simulate(scenario, checks, seed):
    chance, most = random.Random(seed), Gate().max_samples

    def side(rate):
        async def take(index, cache):
            return SAMPLES["passed" if chance.random() < rate else "failed"]

        return Side(take)

    async def all_checks():
        red = samples = 0
        for _ in range(checks):
            trials = [
                Trial(side(scenario.head), side(scenario.base), step_changed=True)
                for _ in range(scenario.evals)
            ]
            for trial in trials:
                await verdicts.decide(trial, most)
            for step in range(scenario.steps):
                verdicts.pool(trials[step :: scenario.steps])
            red += any(trial.verdict == "regression" for trial in trials)
            samples += sum(len(t.head.samples) + len(t.base.samples) for t in trials)
        return Figures(red / checks, samples / checks / scenario.evals)

    return asyncio.run(all_checks())
