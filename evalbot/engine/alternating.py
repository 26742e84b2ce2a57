"""Samples the same evals on several versions in turns, so that a drift in time hits all alike."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from evalbot.engine.evaluator import Evaluator
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Subject
from evalbot.engine.scheduling import for_each
from evalbot.engine.summary import summarised
from evalbot.engine.trial import Side, Trial
from evalbot.models.client import Account, CacheMode
from evalbot.results import EvalResult
from evalbot.spec.evals import Case
from evalbot.spec.project import Project

Results = dict[str, EvalResult]


@dataclass
class _Runner:
    """One eval on one version."""

    evaluator: Evaluator
    subject: Subject
    account: Account
    results: Results
    samples: dict[int, Sample] = field(default_factory=dict)

    async def take(self, index: int, cache: CacheMode) -> Sample:
        head = Subject(self.subject.eval, self.evaluator.head)
        return await self.evaluator.sampler.take(self.subject, head, self.account, index, cache)

    async def add(self, index: int, count: int) -> None:
        # A cached reply would make the sides look alike, and the noise look smaller than it is.
        self.samples[index] = await self.take(index, "fresh")
        if len(self.samples) == count:
            case = self.subject.eval
            side = Side(self.take, [self.samples[index] for index in range(count)])
            trial = Trial(side, None, count, case.spec.min_pass_rate)
            trial.conclude()
            self.results[case.key] = summarised(case, trial)
            self.evaluator.on_done()


async def alternate(
    evaluator: Evaluator,
    evals: Sequence[Case],
    columns: Sequence[tuple[Project, Collection[str]]],
    repeat: int | None,
    found: Sequence[Results],
) -> None:
    """A column is a version, with the keys of the evals that fit it. `found` gets its results."""

    def turns() -> Iterator[tuple[_Runner, int, int]]:
        for number, case in enumerate(evals):
            runners = [
                _Runner(evaluator, Subject(case, project, column=n), account(), found[n])
                for n, (project, fitting) in enumerate(columns)
                if case.key in fitting
            ]
            count = repeat or case.spec.samples
            for index in range(count):
                first = (number + index) % len(runners)
                yield from ((one, index, count) for one in runners[first:] + runners[:first])

    async def take(turn: tuple[_Runner, int, int]) -> None:
        await turn[0].add(*turn[1:])

    account = evaluator.models.account
    await for_each(turns(), take, evaluator.head.settings.concurrency)
