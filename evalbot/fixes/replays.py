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
from evalbot.spec.evals import Eval
from evalbot.spec.project import Project
from evalbot.spec.settings import Model
from evalbot.values import digest

# A repair may well loop for ever, and the step's own time limit is far too long to wait for.
LEAST_PATIENCE_SECONDS, PATIENCE = 3, 10


def behaviour_under(checked: Eval, candidate: FixCandidate) -> str:
    """All that decides how the eval comes out, apart from the eval itself."""
    steps = candidate.behaviour(checked.workflow, checked.spec.step)
    return digest([checked.key, steps, judging_digest(checked, candidate.project)])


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

    def side(self, checked: Eval, candidate: FixCandidate) -> Side:
        """Its samples raise at an outage, which says nothing about the candidate."""
        taken = self._taken[behaviour_under(checked, candidate)]

        async def take(index: int, _: CacheMode) -> Sample:
            if index not in taken:
                taken[index] = await self._take(checked, candidate, index)
            return taken[index]

        return Side(take)

    def failure(self, checked: Eval, candidate: FixCandidate) -> Sample | None:
        """Among the samples taken so far."""
        taken = self._taken[behaviour_under(checked, candidate)].values()
        return next((sample for sample in taken if sample.outcome != "passed"), None)

    async def _take(self, checked: Eval, candidate: FixCandidate, index: int) -> Sample:
        subject = Subject(checked, candidate.project, self.judges.get(checked.key))
        account = self._accounts[checked.key]
        tape = None if index else self.tapes.get(checked.key)
        patience = await self._patience(checked, candidate)
        try:
            async with asyncio.timeout(patience):
                sample = await self._sampler.take(subject, subject, account, index, "fresh", tape)
        except TimeoutError:
            raise BadPatch(f"`{checked.key}` would take far longer than it does now") from None
        if sample.met_outage:
            raise Unavailable(sample.reason or f"`{checked.key}` could not be replayed")
        return sample

    async def _patience(self, checked: Eval, candidate: FixCandidate) -> float | None:
        sides = self._head.project, candidate.project
        if candidate is self._head or not all(is_plain_code(checked, side) for side in sides):
            return None
        usual = await self.side(checked, self._head).take(0, "fresh")
        return LEAST_PATIENCE_SECONDS + PATIENCE * usual.usage.seconds


def is_plain_code(checked: Eval, project: Project) -> bool:
    """Whether the eval replays only inline code that asks no model.

    Such code takes about as long each time.
    """
    workflow = project.workflows[checked.workflow]
    steps = [workflow.steps[key] for key in steps_under_test(checked, workflow)]
    return checked.spec.needs.isdisjoint({Need.MODEL, Need.EMBEDDINGS}) and all(
        step.inline_code and not step.may_ask_a_model() for step in steps
    )
