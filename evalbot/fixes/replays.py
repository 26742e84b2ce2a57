"""The samples of a search. None comes from the cache, or is taken twice for one behaviour."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping

from evalbot.checks.kind import Need
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Sampler, Subject
from evalbot.engine.trial import Side
from evalbot.errors import Unavailable
from evalbot.fixes.candidates import BadPatch, FixCandidate
from evalbot.models.client import Account, CacheMode
from evalbot.models.tape import Tape
from evalbot.plan.fingerprint import judging_digest
from evalbot.plan.reads import steps_under_test
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.spec.settings import Model
from evalbot.values import digest

# A repair may well loop for ever, and the step's own time limit is far too long to wait for.
LEAST_PATIENCE_SECONDS, PATIENCE = 3, 10


def behaviour_under(case: Case, candidate: FixCandidate) -> str:
    """All that decides how the eval comes out, apart from the eval itself."""
    steps = candidate.behaviour(case.workflow, case.spec.step)
    return digest([case.key, steps, judging_digest(case, candidate.project)])


class Replays:
    def __init__(
        self,
        sampler: Sampler,
        head: FixCandidate,
        judges: Mapping[str, Model],
        tapes: Mapping[str, Tape],
    ) -> None:
        # By key, for the evals that failed before another judge than the head's.
        self.judges = judges
        # By key, for the evals that code broke: the replies that a first sample is given.
        self.tapes = tapes
        self._sampler = sampler
        self._head = head
        self._taken: defaultdict[str, dict[int, Sample]] = defaultdict(dict)
        self._accounts: defaultdict[str, Account] = defaultdict(sampler.services.models.account)

    def side(self, case: Case, candidate: FixCandidate) -> Side:
        """Its samples raise at an outage, which says nothing about the candidate."""
        taken = self._taken[behaviour_under(case, candidate)]

        async def take(index: int, _: CacheMode) -> Sample:
            if index not in taken:
                taken[index] = await self._take(case, candidate, index)
            return taken[index]

        return Side(take)

    def failure(self, case: Case, candidate: FixCandidate) -> Sample | None:
        """Among the samples taken so far."""
        taken = self._taken[behaviour_under(case, candidate)].values()
        return next((sample for sample in taken if sample.outcome != "passed"), None)

    async def _take(self, case: Case, candidate: FixCandidate, index: int) -> Sample:
        subject = Subject(case, candidate.project, self.judges.get(case.key))
        account = self._accounts[case.key]
        tape = None if index else self.tapes.get(case.key)
        patience = await self._patience(case, candidate)
        try:
            async with asyncio.timeout(patience):
                sample = await self._sampler.take(subject, subject, account, index, "fresh", tape)
        except TimeoutError:
            raise BadPatch(f"`{case.key}` would take far longer than it does now") from None
        if sample.met_outage:
            raise Unavailable(sample.reason or f"`{case.key}` could not be replayed")
        return sample

    async def _patience(self, case: Case, candidate: FixCandidate) -> float | None:
        sides = self._head.project, candidate.project
        if candidate is self._head or not all(is_plain_code(case, side) for side in sides):
            return None
        usual = await self.side(case, self._head).take(0, "fresh")
        return LEAST_PATIENCE_SECONDS + PATIENCE * usual.usage.seconds


def is_plain_code(case: Case, project: Project) -> bool:
    """Whether the eval replays only inline code that asks no model.

    Such code takes about as long each time.
    """
    workflow = project.workflows[case.workflow]
    steps = [workflow.steps[key] for key in steps_under_test(case, workflow)]
    return case.spec.needs.isdisjoint({Need.MODEL, Need.EMBEDDINGS}) and all(
        step.inline_code and not step.may_ask_a_model() for step in steps
    )
