"""Checks of evals with known pass rates, decided by evalbot's own code."""

import asyncio
import math
import random
from types import SimpleNamespace
from typing import NamedTuple

from msgspec.structs import replace

from evalbot.checks.metrics import metric_named
from evalbot.engine import rounds, verdicts
from evalbot.engine.closer_look import look_closer
from evalbot.engine.effort import efforts
from evalbot.engine.metrics import measure
from evalbot.engine.sample import Sample
from evalbot.engine.trial import Side, Trial
from evalbot.models.cache import CachedReply
from evalbot.models.tape import Tape
from evalbot.results import CheckResult, StepRun
from evalbot.results.metrics import PASS_RATE, Limits
from evalbot.spec.settings import Gate


class Scenario(NamedTuple):
    evals: int
    base: float
    head: float
    least_red: float = 0
    most_red: float = 1
    # Model calls an eval, on both sides together.
    most_calls: float = math.inf
    steps: int = 1
    # How many of the evals go to the head's rate; the others keep the base's.
    changed: int | None = None
    # Only code changed, so the sides send the same requests and share their first replies.
    same_requests: bool = False
    # The rows of one dataset, whose own rates are spread round `base`.
    rows: bool = False
    metrics: bool = False

    @property
    def name(self):
        what = f"{self.evals} evals" if self.evals > 1 else "one eval"
        if self.rows:
            what = f"{self.evals} rows {'with' if self.metrics else 'without'} `metrics`"
        if self.steps > 1:
            what += f" of {self.steps} steps"
        if self.changed:
            what = f"{self.changed} of {what}"
        if self.same_requests:
            what += ", same requests"
        return f"{what}, {self.base:.0%} → {self.head:.0%}"


SCENARIOS = [
    Scenario(1, 1, 0.5, least_red=0.85),
    Scenario(1, 0.9, 0.3, least_red=0.75),
    Scenario(1, 0.95, 0.05, least_red=0.98),
    Scenario(1, 0.7, 0, least_red=0.9),
    Scenario(1, 1, 1, most_red=0, most_calls=5),
    Scenario(1, 0.7, 0.7, most_red=0.02),
    Scenario(1, 0.5, 0.5, most_red=0.02),
    Scenario(1, 0.7, 0.7, most_red=0, most_calls=1, same_requests=True),
    Scenario(1, 1, 0, least_red=1, most_calls=1, same_requests=True),
    Scenario(20, 1, 0.5, least_red=0.95),
    # Two samples an eval, and the base's first.
    Scenario(50, 0.9, 0.9, most_red=0.005, most_calls=3),
    Scenario(50, 0.7, 0.7, most_red=0.015),
    Scenario(50, 0.5, 0.5, most_red=0.03),
    Scenario(200, 0.8, 0.8, most_red=0.02, most_calls=2.5, rows=True, metrics=True),
    Scenario(200, 0.8, 0.7, least_red=0.9, rows=True, metrics=True),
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
    safe: float
    calls_an_eval: float


class _Model:
    """A reply is a number from 0 to 1, which passes on a side if it is under that side's rate."""

    def __init__(self, chance, same_requests):
        self._chance, self._same_requests, self.calls = chance, same_requests, 0

    def trial(self, on_base, on_head, **keys):
        ours = []

        def side(rate, samples):
            async def take(index, cache):
                if cache == "fresh" or not self._same_requests:
                    return self._sample(rate, self._ask())
                earlier = samples[index:] or ours[index:]
                tape = Tape(earlier[0].tape if earlier else None)
                exchange = tape.note(SimpleNamespace(data=b""), "", "s", "step")
                exchange.reply = exchange.reply or self._ask()
                return replace(self._sample(rate, exchange.reply), tape=tape)

            return Side(take, samples)

        return Trial(side(on_head, ours), side(on_base, []), step_changed=True, **keys)

    def _ask(self):
        self.calls += 1
        return CachedReply(self._chance.random(), 0, None)

    def _sample(self, rate, reply):
        return SAMPLES["passed" if reply.reply < rate else "failed"]


async def _case_by_case(trials, steps, most):
    """Whether the check is red, and whether it is safe."""
    for trial in trials:
        await verdicts.decide(trial, most)
        await look_closer(trial, trial.effort.first_samples, most, "use")
    for step in range(steps):
        verdicts.pool(trials[step::steps])
    for trial in trials:
        if not trial.base.samples:
            # For the behaviour diff.
            await trial.base.add(1, "use")
    found = {trial.verdict for trial in trials}
    return "regression" in found, found == {"passed"}


async def _as_a_whole(trials, most):
    for trial in trials:
        await rounds.first_round(trial)
    await rounds.further_rounds(trials, {PASS_RATE: Limits()}, most, 1)
    row = measure("e", metric_named(PASS_RATE, Limits()), list(map(rounds.samples_of, trials)))
    return row.blocks, not row.is_a_concern


def simulate(scenario, checks, seed):
    chance, most = random.Random(seed), Gate().max_samples
    model = _Model(chance, scenario.same_requests)
    shares = efforts({n: n % scenario.steps for n in range(scenario.evals)})

    def trial(n):
        rate = scenario.base
        if scenario.rows:
            rate = chance.betavariate(2 * rate, 2 - 2 * rate)
        factor = scenario.head / scenario.base if n < (scenario.changed or math.inf) else 1
        return model.trial(rate, rate * factor, effort=shares[n])

    async def one_check():
        trials = list(map(trial, range(scenario.evals)))
        if scenario.metrics:
            return await _as_a_whole(trials, most)
        return await _case_by_case(trials, scenario.steps, most)

    async def all_checks():
        red, safe = map(sum, zip(*[await one_check() for _ in range(checks)], strict=True))
        return Figures(red / checks, safe / checks, model.calls / checks / scenario.evals)

    return asyncio.run(all_checks())
