"""Replays evals on the app without one rule of a prompt, and asks the gate if they miss it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from evalbot.coverage.measuring import prompts_sent
from evalbot.coverage.outline import plain
from evalbot.engine import verdicts
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Sampler, Subject
from evalbot.engine.scheduling import for_each
from evalbot.engine.trial import Side, Trial
from evalbot.errors import UsageError
from evalbot.loading.loader import Loader
from evalbot.models.client import CacheMode
from evalbot.mutation.rules import Rule, rules_of
from evalbot.repo.patched import Patched
from evalbot.spec.evals import Case
from evalbot.spec.project import Project


@dataclass(frozen=True)
class RuleFate:
    rule: Rule
    # An `invalid` mutant breaks the app before any model is asked, and so is none.
    outcome: Literal["killed", "survived", "untested", "invalid"]
    # The eval that killed it, or on which other calls were made unseen.
    eval: str | None = None
    error: str | None = None


class Witness:
    """An eval, with its samples of the app as it is. All mutants share those."""

    def __init__(self, case: Case, first: Sample) -> None:
        self.eval, self.samples = case, {0: first}

    @property
    def first(self) -> Sample:
        return self.samples[0]

    @cached_property
    def _sent(self) -> str:
        return "\n".join(map(plain, self.first.footprint.sent))

    def sends(self, rule: Rule) -> bool:
        steps = {(self.eval.workflow, key) for key in self.first.steps_run}
        is_reached = not steps.isdisjoint(rule.source.steps)
        # The app may put values in by marks of its own.
        return is_reached and any(phrase in self._sent for phrase in rule.phrases)


class PromptRun:
    """Pays through `sampler`, so within the budget that it has."""

    def __init__(self, sampler: Sampler, project: Project) -> None:
        self._sampler, self._project, self._loader = sampler, project, Loader()
        self.witnesses: dict[str, Witness] = {}

    async def admit(self, evals: Sequence[Case], cache: CacheMode) -> None:
        """Takes a first sample of each that has not passed one."""

        async def work(case: Case) -> None:
            self.witnesses[case.key] = await self.witness(case, cache)

        passed = {witness.eval.key for witness in self.passing}
        await for_each(
            [case for case in evals if case.key not in passed],
            work,
            self._project.settings.concurrency,
        )

    async def witness(self, case: Case, cache: CacheMode = "use") -> Witness:
        subject, account = Subject(case, self._project), self._sampler.services.models.account()
        return Witness(case, await self._sampler.take(subject, subject, account, 0, cache))

    @property
    def passing(self) -> list[Witness]:
        return [w for _, w in sorted(self.witnesses.items()) if w.first.outcome == "passed"]

    def rules(self, witnesses: Sequence[Witness]) -> list[Rule]:
        """Those that their samples sent to a model. Steps that share a file share its rules."""
        samples = [(witness.eval.workflow, witness.first) for witness in witnesses]
        found: dict[object, Rule] = {}
        for source, passage in prompts_sent(samples, self._project):
            owner = (source.steps, tuple(source.place)) if source.line_in_file else source.file
            for rule in rules_of(source, passage, self._project):
                if (owner, rule.spans) in found:
                    steps = (*found[owner, rule.spans].source.steps, *source.steps)
                    rule = replace(rule, source=replace(source, steps=steps))
                found[owner, rule.spans] = rule
        return [rule for rule in found.values() if any(w.sends(rule) for w in witnesses)]

    async def fate(self, rule: Rule, witnesses: Sequence[Witness]) -> RuleFate:
        try:
            mutant = self._loader.load(Patched(self._project.version, rule.dropped(self._project)))
        except UsageError as error:
            return RuleFate(rule, "untested", error=str(error))
        if mutant.problems:
            return RuleFate(rule, "invalid")
        unseen_in = error_in = None
        for witness in (witness for witness in witnesses if witness.sends(rule)):
            trial = await self._trial(witness, mutant)
            first = trial.head.samples[0]
            if first.failure and not first.asked_a_model:
                return RuleFate(rule, "invalid")
            if trial.verdict == "regression":
                return RuleFate(rule, "killed", witness.eval.key)
            if trial.outcome not in ("passed", "failed"):
                error_in = error_in or trial
            elif _conduct(first) != _conduct(witness.first):
                unseen_in = unseen_in or witness.eval.key
        if error_in:
            return RuleFate(rule, "untested", error=error_in.reason)
        return RuleFate(rule, "survived", unseen_in)

    async def _trial(self, witness: Witness, mutant: Project) -> Trial:
        """As in a check of the change that drops the rule."""
        spec, account = witness.eval.spec, self._sampler.services.models.account()
        as_it_is, without = Subject(witness.eval, self._project), Subject(witness.eval, mutant)

        async def on_mutant(index: int, cache: CacheMode) -> Sample:
            return await self._sampler.take(without, without, account, index, cache)

        async def on_app(index: int, cache: CacheMode) -> Sample:
            if index in witness.samples:
                return witness.samples[index]
            sample = await self._sampler.take(as_it_is, as_it_is, account, index, cache)
            return sample if sample.met_outage else witness.samples.setdefault(index, sample)

        trial = Trial(Side(on_mutant), Side(on_app), spec.samples, spec.min_pass_rate)
        trial.step_changed = True
        await verdicts.decide(trial, self._project.settings.gate.max_samples)
        return trial


def _conduct(sample: Sample) -> object:
    """What does not come down to a model's wording."""
    return [call.tool for call in sample.calls], sample.reply and sample.reply.data
