"""What replays show of a candidate: which failing evals it mends, and which others it breaks."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, cast, get_args

from evalbot.engine import evidence, verdicts
from evalbot.engine.scheduling import for_each
from evalbot.engine.trial import Side, Trial
from evalbot.errors import CannotEvaluate
from evalbot.fixes.candidates import FixCandidate, Workbench
from evalbot.fixes.memory import SearchCache
from evalbot.fixes.replays import Replays, behaviour_under, is_plain_code
from evalbot.plan.fingerprint import eval_definition
from evalbot.plan.fit import fit_of
from evalbot.plan.selection import select
from evalbot.results import EvalResult, Role
from evalbot.spec.evals import Case
from evalbot.spec.project import Project

# What a patch does to one eval. The first two are for those that block, the rest for the others.
Effect = Literal["fixed", "failing", "unharmed", "broken", "untested"]

# Better than the head is not enough: a fix has to bring back this share of the base's passes.
LEAST_RECOVERY = 0.8


@dataclass(frozen=True)
class Proof:
    candidate: FixCandidate
    effects: dict[str, Effect]
    # Whether it took more than inline code to tell what the patch does to the passing evals.
    was_costly: bool = False

    def having(self, effect: Effect) -> list[str]:
        return sorted(key for key, found in self.effects.items() if found == effect)


@dataclass(frozen=True)
class FixProver:
    bench: Workbench
    replays: Replays
    memory: SearchCache
    # The check's results for the evals that block as failures.
    failing: Mapping[str, EvalResult]
    most_samples: int
    repeat: int | None

    async def mends(self, candidate: FixCandidate, evals: Sequence[Case]) -> bool:
        """Stops at the first that still fails."""
        for case in evals:
            if await self._effect(case, candidate, self._mending) != "fixed":
                return False
        return True

    async def prove(self, candidate: FixCandidate) -> Proof:
        head = self.bench.head.project
        effects: dict[str, Effect] = {}
        touched = {s.eval.key: s.fit.status for s in select(head, candidate.project).evals}

        async def work(key: str) -> None:
            case = head.evals[key]
            if touched.get(key, "current") != "current":
                effects[key] = "broken"
            else:
                judge = self._mending if key in self.failing else self._harm
                effects[key] = await self._effect(case, candidate, judge)

        keys = {key for key in {*self.failing, *touched} if _is_runnable(head.evals[key], head)}
        first = {key for key in keys if key in self.failing or is_plain_code(head.evals[key], head)}
        # What may cost money is not replayed for a patch that has broken something already.
        for part in (first, keys - first):
            if "broken" not in effects.values():
                await for_each(sorted(part), work, head.settings.concurrency)
        return Proof(candidate, effects, was_costly=not first.issuperset(effects))

    async def _effect(
        self,
        case: Case,
        candidate: FixCandidate,
        judge: Callable[[Case, FixCandidate, Side, Side], Awaitable[Effect]],
    ) -> Effect:
        sides = candidate, self.bench.head
        behaviours = [behaviour_under(case, side) for side in sides]
        blocks = case.key in self.failing
        if blocks and behaviours[0] == behaviours[1]:
            return "failing"
        if fit_of(case, candidate.project).status != "current":
            return "broken"
        question = [behaviours, eval_definition(case), blocks, self.most_samples, self.repeat]
        if old_judge := self.replays.judges.get(case.key):
            question.append(old_judge.written())
        if (known := self.memory.recall(question).get("effect")) in get_args(Effect):
            return cast(Effect, known)
        ours, theirs = (self.replays.side(case, side) for side in sides)
        effect = await judge(case, candidate, ours, theirs)
        is_noisy = any(sample.is_left_to_chance for sample in ours.samples)
        if is_noisy and not (ours.unjudged or theirs.unjudged):
            self.memory.keep(question, {"effect": effect})
        return effect

    async def _mending(
        self, case: Case, candidate: FixCandidate, ours: Side, theirs: Side
    ) -> Effect:
        result, stated = self.failing[case.key], case.spec.min_pass_rate
        await ours.add(1, "fresh")
        first, base = ours.samples[0], result.samples.base
        if ours.unjudged or (first.certain_failures and stated is None):
            return "failing"
        tape = self.replays.tapes.get(case.key)
        had_no_luck = tape and first.tape and first.tape.is_within(tape, *get_args(Role))
        if had_no_luck and first.outcome == "failed" and stated is None:
            return "failing"
        if had_no_luck or not first.is_left_to_chance:
            wanted = stated or 1
        else:
            is_regression = result.verdict == "regression"
            wanted = stated or LEAST_RECOVERY * (base.passed / base.taken if is_regression else 1)
            was = behaviour_under(case, self.bench.base)
            if is_regression and behaviour_under(case, candidate) == was:
                # The check itself has shown that this is better than the head.
                holds, wanted = await self._mostly_passes(ours), stated or 0
            else:
                holds = await self._beats_the_head(ours, theirs, result)
            if not holds:
                return "failing"
        if (more := (self.repeat or case.spec.samples) - len(ours.samples)) > 0:
            await ours.add(more, "fresh")
        passes = not ours.unjudged and ours.passed / len(ours.samples) >= wanted
        return "fixed" if passes else "failing"

    async def _mostly_passes(self, side: Side) -> bool:
        while not side.unjudged:
            fails = evidence.mostly_fails(side.passed, len(side.samples), self.most_samples)
            if fails is not None:
                return not fails
            await side.add(1, "fresh")
        return False

    async def _beats_the_head(self, ours: Side, theirs: Side, result: EvalResult) -> bool:
        """A head that never passed in the check is not asked to fail as often again."""
        known_failures = 0 if result.samples.head.passed else result.samples.head.taken
        while not ours.unjudged:
            taken = len(ours.samples)
            if taken > known_failures:
                await theirs.add(1, "fresh")
            weight = evidence.weigh(theirs.passed, ours.passed, taken, self.most_samples)
            if weight != "open" or theirs.unjudged:
                return weight == "worse" and not theirs.unjudged
            await ours.add(1, "fresh")
        return False

    async def _harm(self, case: Case, _: FixCandidate, ours: Side, theirs: Side) -> Effect:
        """As a check of the patch against the head would have it."""
        samples, stated = self.repeat or case.spec.samples, case.spec.min_pass_rate
        trial = Trial(ours, theirs, samples, stated, step_changed=True)
        await verdicts.decide(trial, self.most_samples)
        if trial.outcome in ("passed", "failed") and not theirs.unjudged:
            return "broken" if trial.verdict == "regression" else "unharmed"
        if not (ours.unjudged or theirs.unjudged):
            raise CannotEvaluate(trial.reason)
        if not theirs.samples:
            await theirs.add(1, "fresh")
        return "untested" if theirs.unjudged else "broken"


def _is_runnable(case: Case, project: Project) -> bool:
    return case.spec.state == "on" and fit_of(case, project).status == "current"
