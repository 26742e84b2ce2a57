"""Evaluates many evals at once: on one version, or on a head against its base."""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalbot.engine import verdicts
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Sampler, Subject
from evalbot.engine.scheduling import for_each
from evalbot.engine.second_look import second_look
from evalbot.engine.summary import summarised
from evalbot.engine.trial import Side, Trial
from evalbot.models.client import Models
from evalbot.results import EvalResult
from evalbot.spec.evals import Eval
from evalbot.spec.project import Project
from evalbot.spec.settings import Gate, Model

if TYPE_CHECKING:
    from evalbot.plan.selection import Selected


@dataclass(frozen=True)
class Compared:
    result: EvalResult
    head: list[Sample]


@dataclass(frozen=True)
class Evaluation:
    sampler: Sampler
    head: Project
    on_done: Callable[[], None]
    # The same models under the assistant's own budget.
    assistant: Models
    # The keys of the evals that blocked in the last check of this change.
    blocked_before: Collection[str] = ()

    async def run(self, evals: Sequence[Eval], repeat: int | None) -> dict[str, EvalResult]:
        results = {}

        async def work(checked: Eval) -> None:
            trial = self._trial(checked, None, repeat)
            await trial.sample_head()
            results[checked.key] = summarised(checked, trial)
            self.on_done()

        await for_each(evals, work, self.head.settings.concurrency)
        return results

    async def settle(self, checked: Eval, repeat: int | None) -> EvalResult:
        """On the head alone. A failure that involves a model is sampled until it is no chance."""
        trial = self._trial(checked, None, repeat)
        await verdicts.decide(trial, self.head.settings.gate.max_samples)
        return summarised(checked, trial)

    async def compare(
        self,
        selection: Sequence["Selected"],
        base: Project,
        gate: Gate,
        repeat: int | None,
        *,
        by_old_judge: bool = False,
    ) -> dict[str, Compared]:
        """Replays each eval on the head, and as far as its verdict needs on the base."""
        trials: dict[str, Trial] = {}
        by_step: dict[tuple[str, str | None], list[Trial]] = {}

        async def work(selected: "Selected") -> None:
            checked = selected.eval
            on_base = Subject(selected.on_base, base) if selected.on_base else None
            judge = selected.old_judge if by_old_judge else None
            trial = trials[checked.key] = self._trial(checked, on_base, repeat, judge)
            # A judge may be swapped because it fails both sides.
            trial.edited = selected.edited and not by_old_judge
            trial.step_changed, trial.changed_steps = selected.step_changed, selected.changed_steps
            by_step.setdefault((checked.workflow, checked.spec.step), []).append(trial)
            await verdicts.decide(trial, gate.max_samples)
            if checked.key in self.blocked_before:
                await second_look(trial, gate.max_samples)
            if trial.base and trial.outcome == "skipped":
                await trial.base.add(1, "use")
            elif trial.base and trial.outcome == "passed" and selected.base_is_cheap:
                await _look_for_a_fix(trial, trial.base)
            if not by_old_judge:
                self.on_done()

        await for_each(selection, work, self.head.settings.concurrency)
        for siblings in by_step.values():
            verdicts.pool(siblings)
        return {s.eval.key: _compared(s.eval, trials[s.eval.key]) for s in selection}

    def _trial(
        self, checked: Eval, on_base: Subject | None, repeat: int | None, judge: Model | None = None
    ) -> Trial:
        head, account = Subject(checked, self.head, judge), self.sampler.services.models.account()

        def side(subject: Subject) -> Side:
            return Side(functools.partial(self.sampler.take, subject, head, account))

        return Trial(
            side(head),
            side(on_base) if on_base else None,
            repeat or checked.spec.samples,
            checked.spec.min_pass_rate,
        )


async def _look_for_a_fix(trial: Trial, base: Side) -> None:
    """Replays the base only as far as that is free: no model is asked and no tool called."""
    if base.samples:
        return
    await base.add(trial.repeat, "only")
    if base.unjudged:
        base.samples.clear()
    elif not trial.meets_rate(base):
        trial.verdict = "fixed"


def _compared(checked: Eval, trial: Trial) -> Compared:
    result = summarised(checked, trial)
    if result.fit == "stale":
        was_stale = trial.base is None or trial.base.samples[0].outcome == "skipped"
        result.newly_unfit = trial.edited or not was_stale
    return Compared(result, trial.head.samples)
