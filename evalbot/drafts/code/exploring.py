"""Derives fixtures from the recorded ones until each mutant is told apart by one, or none helps."""

import json
import random
from collections import deque
from collections.abc import Iterable, Sequence
from typing import TypeVar

from evalbot.drafts.code.bench import Bench, FixtureTrial
from evalbot.drafts.code.dials import Dial, dials_of, tipping_points
from evalbot.drafts.code.fixtures import Data
from evalbot.drafts.code.variations import variations_of
from evalbot.drafts.code.vocabulary import Vocabulary

T = TypeVar("T")
Turn = tuple[Dial, float]
# A comparison, and whether its left side was less, the same or more.
Side = tuple[int, float | None]

# The search ends once this many fixtures in a row have killed nothing new.
PATIENCE = 5_000
# Of each kind, from one set of fixtures.
MOST_AT_ONCE = 250
# The second round corrects for rounding and for kinks.
AIMING_ROUNDS = 2


class Explorer:
    def __init__(self, bench: Bench, vocabulary: Vocabulary, seeds: Sequence[FixtureTrial]) -> None:
        self._bench = bench
        self._vocabulary = vocabulary
        self._random = random.Random(0)
        self._found = list(seeds)
        self._alive = set(bench.everyone).difference(*(seed.kills for seed in seeds))
        self._usual_nonsense = {word for seed in seeds for word in seed.nonsense}
        self._tried = {json.dumps(seed.data) for seed in seeds}
        self._limit = PATIENCE
        self._paths = {_sides(seed) for seed in seeds}
        self._sides = {side for path in self._paths for side in path}
        # Fixtures to vary: first those that did something new, then those that mixed old things.
        self._promising = deque(seeds)
        self._others: list[FixtureTrial] = []

    async def explore(self) -> list[FixtureTrial]:
        """The seeds, and each derived set that was the first to tell some mutant apart."""
        while self._alive and len(self._tried) < self._limit and self._bench.lost_jobs < 2:
            if self._promising:
                await self._vary(self._promising.popleft())
            elif self._others:
                await self._vary(self._others.pop(self._random.randrange(len(self._others))))
            else:
                break
        return self._found

    async def _vary(self, parent: FixtureTrial) -> None:
        varied = await self._try(self._some(variations_of(parent.data, self._vocabulary)))
        dials = dials_of(parent.data, self._vocabulary)
        probed = turned = await self._turn(parent, ((d, at) for d in dials for at in d.probes))
        aimed = []
        for _ in range(AIMING_ROUNDS):
            turns = (
                (dial, point)
                for (dial, position), trial in turned
                for point in tipping_points(dial, parent, position, trial)
            )
            turned = await self._turn(parent, turns)
            aimed += turned
        # The smallest turn is the most plausible one.
        aimed.sort(key=lambda pair: _stretch(*pair[0]))
        for trial in [*(t for _, t in aimed), *varied, *(t for _, t in probed)]:
            if trial:
                self._consider(trial)

    async def _turn(
        self, parent: FixtureTrial, turns: Iterable[Turn]
    ) -> list[tuple[Turn, FixtureTrial]]:
        chosen = self._some(dict.fromkeys(turns))
        trials = await self._try([dial.turned(parent.data, at) for dial, at in chosen])
        return [(turn, trial) for turn, trial in zip(chosen, trials, strict=True) if trial]

    async def _try(self, candidates: Sequence[Data | None]) -> list[FixtureTrial | None]:
        fresh = {}
        for index, data in enumerate(candidates):
            if data and (key := json.dumps(data)) not in self._tried:
                self._tried.add(key)
                fresh[index] = data
        trials = await self._bench.trials([(data, self._alive) for data in fresh.values()])
        by_index = dict(zip(fresh, trials, strict=True))
        return [by_index.get(index) for index in range(len(candidates))]

    def _consider(self, trial: FixtureTrial) -> None:
        if not trial.nonsense <= self._usual_nonsense:
            return
        path, kills = _sides(trial), trial.kills & self._alive
        if kills:
            self._found.append(trial)
            self._alive -= kills
            self._limit = len(self._tried) + PATIENCE
        if kills or not path <= self._sides:
            self._promising.append(trial)
        elif path not in self._paths:
            self._others.append(trial)
        self._paths.add(path)
        self._sides |= path

    def _some(self, candidates: Iterable[T]) -> list[T]:
        """A sample that keeps their order."""
        every = list(candidates)
        kept = self._random.sample(range(len(every)), min(len(every), MOST_AT_ONCE))
        return [every[index] for index in sorted(kept)]


def _sides(trial: FixtureTrial) -> frozenset[Side]:
    return frozenset((site, gap and (1 if gap > 0 else -1)) for site, gap in trial.gaps)


def _stretch(dial: Dial, position: float) -> float:
    small, large = sorted([abs(dial.position), abs(position)])
    return (large + dial.notch) / (small + dial.notch)
