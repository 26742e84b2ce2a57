"""The failing evals of one step, and the attempts to mend them."""

import time
from dataclasses import dataclass, field

from evalbot.fixes.candidates import BadPatch, FixCandidate
from evalbot.fixes.proof import FixProver, Proof
from evalbot.plan.reads import steps_under_test
from evalbot.repo.edits import Edits
from evalbot.results import FixSource
from evalbot.spec.evals import Case
from evalbot.spec.workflow import Workflow

# Candidates to replay for each kind of fix: where that is paid for, starts the app, or is neither.
MOST_PAID, MOST_OF_OWN_CODE, MOST_FREE = 8, 30, 300
MOST_SECONDS = 120


@dataclass(frozen=True)
class Found:
    proof: Proof
    source: FixSource
    summary: str
    # Whether it takes back all that the change did to the step.
    is_revert: bool = False


@dataclass
class FixTarget:
    prover: FixProver
    # With the fixes of other steps that are already proven.
    start: Proof
    # All of one step, or all of the whole workflow.
    evals: list[Case]
    may_revert: bool
    # The first candidate that mended these evals at the cost of others.
    harmful: Proof | None = None
    _costly_misses: int = 0
    _deadline: float = field(default_factory=lambda: time.monotonic() + MOST_SECONDS)

    @property
    def workflow(self) -> Workflow:
        return self.start.candidate.project.workflows[self.evals[0].workflow]

    @property
    def step(self) -> str | None:
        return self.evals[0].spec.step

    @property
    def name(self) -> str:
        return f"{self.workflow.name}:{self.step}" if self.step else self.workflow.name

    @property
    def steps(self) -> list[str]:
        """The keys of those that the evals replay."""
        replayed = {key for e in self.evals for key in steps_under_test(e, self.workflow)}
        return [key for key in self.workflow.steps if key in replayed]

    @property
    def most_candidates(self) -> int:
        results = [self.prover.failing[case.key] for case in self.evals]
        if any(r.usage.tokens or any(call.source == "live" for call in r.calls) for r in results):
            return MOST_PAID
        runs_the_app = any(self.workflow.steps[key].traits.app for key in self.steps)
        return MOST_OF_OWN_CODE if runs_the_app else MOST_FREE

    @property
    def is_exhausted(self) -> bool:
        return time.monotonic() > self._deadline or self._costly_misses >= MOST_PAID

    def patch(self, edits: Edits) -> FixCandidate:
        return self.prover.bench.patch(self.start.candidate, edits)

    def behaves_like(self, candidate: FixCandidate, other: FixCandidate) -> bool:
        subject = self.workflow.name, self.step
        return candidate.behaviour(*subject) == other.behaviour(*subject)

    def is_revert(self, candidate: FixCandidate) -> bool:
        return self.behaves_like(candidate, self.prover.bench.base)

    async def mended_by(self, candidate: FixCandidate) -> bool:
        try:
            return await self.prover.mends(candidate, self.evals)
        except BadPatch:
            return False

    async def proven(self, candidate: FixCandidate) -> Proof | None:
        """None unless it mends these evals, keeps the earlier fixes, and breaks nothing."""
        try:
            if not await self.prover.mends(candidate, self.evals):
                return None
            proof = await self.prover.prove(candidate)
        except BadPatch:
            return None
        if self.harmed_by(proof):
            self.harmful = self.harmful or proof
            self._costly_misses += proof.was_costly
            return None
        return proof

    def harmed_by(self, proof: Proof) -> list[str]:
        lost = {*self.start.having("fixed")} - {*proof.having("fixed")}
        return sorted(lost.union(proof.having("broken")))
