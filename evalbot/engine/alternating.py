"""Samples the same evals on two versions in turns, so that a drift in time hits both alike."""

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
    variant: Project,
    unfit: Collection[str],
    repeat: int | None,
) -> tuple[Results, Results]:
    """The results on the head, and on the variant for the evals whose keys are not `unfit`."""
    ours: Results = {}
    theirs: Results = {}

    def runners(case: Case) -> list[_Runner]:
        sides = [(evaluator.head, ours)]
        if case.key not in unfit:
            sides.append((variant, theirs))
        account = evaluator.models.account
        return [_Runner(evaluator, Subject(case, p), account(), found) for p, found in sides]

    async def take_pair(pair: tuple[list[_Runner], int, int]) -> None:
        sides, index, count = pair
        for side in sides:
            await side.add(index, count)

    def pairs() -> Iterator[tuple[list[_Runner], int, int]]:
        for number, case in enumerate(evals):
            sides, count = runners(case), repeat or case.spec.samples
            for index in range(count):
                yield sides[::-1] if (number + index) % 2 else sides, index, count

    await for_each(pairs(), take_pair, evaluator.head.settings.concurrency)
    return ours, theirs
