"""Replays a step's evals on each of its mutants."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

from msgspec import structs

from evalbot.checks.kind import Need
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Subject
from evalbot.engine.scheduling import for_each
from evalbot.errors import Unavailable
from evalbot.mutation.conduct import conduct_of, varying_fields, without
from evalbot.mutation.mutants import Mutant
from evalbot.spec.checks import Check
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.values import JsonObject, same

# A mutant loops if it takes this many times as long as the slowest eval, and the grace besides.
SLOWDOWN = 10
GRACE_SECONDS = 0.5
# With more, mutants that loop could starve the others into a time-out.
AT_ONCE = 6


def is_used(check: Check) -> bool:
    """The others could fail for reasons other than the mutant, or cost money."""
    return check.needs.isdisjoint({Need.MODEL, Need.EMBEDDINGS, Need.CLOCK})


@dataclass(frozen=True)
class Fate:
    mutant: Mutant
    outcome: Literal["killed", "timed_out", "needs_check", "needs_fixture"]
    # The eval that killed it, or on which it behaved differently unseen.
    eval: str | None = None
    error: str | None = None

    @property
    def is_dead(self) -> bool:
        return self.outcome in ("killed", "timed_out")


@dataclass(frozen=True)
class _Baseline:
    eval: Case
    conduct: JsonObject
    varying: frozenset[str]
    seconds: float

    def differs_from(self, sample: Sample) -> bool:
        return not same(self.conduct, without(conduct_of(sample), self.varying))


@dataclass
class MutationRun:
    """Tries evals on a step's mutants.

    No model is asked and no tool is called for real: replies come from the cache alone.
    """

    evaluator: Evaluator
    workflow: str
    step: str
    # Why an eval was not admitted, by its key.
    left_out: dict[str, str] = field(default_factory=dict)
    _baselines: list[_Baseline] = field(default_factory=list)
    _kills: Counter[str] = field(default_factory=Counter)

    @property
    def evals(self) -> list[str]:
        return [baseline.eval.key for baseline in self._baselines]

    async def admit(self, case: Case) -> None:
        """Only an eval that passes on the step as it is can tell anything about a mutant."""
        steady = _steadied(case)
        first = await self.replay(steady, self.evaluator.head)
        started = time.perf_counter()
        second = await self.replay(steady, self.evaluator.head)
        seconds = time.perf_counter() - started
        if bad := next((s for s in (first, second) if s.outcome != "passed"), None):
            self.left_out[case.key] = _why_not(bad)
            return
        varying = frozenset(varying_fields(conduct_of(first), conduct_of(second)))
        conduct = without(conduct_of(first), varying)
        self._baselines.append(_Baseline(steady, conduct, varying, seconds))

    async def fates(self, mutants: Sequence[Mutant]) -> list[Fate]:
        found: dict[Mutant, Fate] = {}

        async def work(mutant: Mutant) -> None:
            found[mutant] = await self._fate(mutant)

        await for_each(mutants, work, min(AT_ONCE, self.evaluator.head.settings.concurrency))
        return [found[mutant] for mutant in mutants]

    def variant(self, mutant: Mutant) -> Project:
        head = self.evaluator.head
        own_limit = head.workflows[self.workflow].steps[self.step].timeout
        slowest = max((baseline.seconds for baseline in self._baselines), default=0)
        limit = min(GRACE_SECONDS + SLOWDOWN * slowest, own_limit or head.settings.sandbox.timeout)
        return with_code(head, self.workflow, self.step, mutant.code, limit)

    async def replay(self, case: Case, project: Project, index: int = 0) -> Sample:
        return await self.evaluator.sample(Subject(case, project), "only", index=index)

    async def _fate(self, mutant: Mutant) -> Fate:
        project, unseen_in, error = self.variant(mutant), None, None
        for baseline in sorted(self._baselines, key=lambda b: -self._kills[b.eval.key]):
            sample, key = await self.replay(baseline.eval, project), baseline.eval.key
            if sample.outcome == "failed":
                self._kills[key] += 1
                return Fate(mutant, "timed_out" if sample.too_slow else "killed", key)
            if sample.met_outage and not sample.asked_a_model:
                raise Unavailable(sample.reason)
            if sample.outcome != "passed":
                error = error or sample.reason
            elif baseline.differs_from(sample):
                unseen_in = min(unseen_in or key, key)
        return Fate(mutant, "needs_check" if unseen_in else "needs_fixture", unseen_in, error)


def _steadied(case: Case) -> Case:
    """With the clock held, and only the checks that give the same answer each time for free."""
    spec = case.spec
    checks = [check for check in spec.expect if is_used(check)]
    update = {
        "expect": checks or [Check.of({"status": "succeeded"})],
        "now": spec.now or datetime.now(UTC).isoformat(),
    }
    return case.having(**update)


def _why_not(sample: Sample) -> str:
    if sample.outcome != "failed" and sample.met_outage and sample.asked_a_model:
        return "it needs a model, which `mutate` never pays for; `evalbot run` caches the replies"
    return why_it_fails(sample)


def why_it_fails(sample: Sample) -> str:
    if sample.outcome == "failed":
        failed = (check.name for check in sample.checks if check.outcome == "failed")
        return f"it fails on the code as it is: {sample.reason or ', '.join(failed)}"
    return str(sample.reason)


def with_code(
    project: Project, workflow_name: str, step_key: str, code: str, timeout: float | None = None
) -> Project:
    """The project with other code in one step. All else is shared, and nothing is parsed again."""
    workflow = project.workflows[workflow_name]
    step = workflow.steps[step_key]
    changed = step.model_copy(update={"code": code, "timeout": timeout or step.timeout})
    variant = replace(workflow, steps=workflow.steps | {step_key: changed})
    return structs.replace(project, workflows=project.workflows | {workflow_name: variant})
