"""Replays evals, with the models, sandboxes and connections that they share."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from msgspec import Struct

from evalbot.engine.evidence import USUAL, Effort
from evalbot.engine.footprints import Footprints
from evalbot.engine.options import Options
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Sampler, Subject
from evalbot.engine.scheduling import for_each
from evalbot.engine.summary import summarised
from evalbot.engine.trial import Side, Trial
from evalbot.models.client import CacheMode, Models
from evalbot.models.http import HttpClient
from evalbot.models.tape import Tape
from evalbot.records.store.spending import Book
from evalbot.replay.context import Services
from evalbot.results import EvalResult, Report, Role, Spent, Totals
from evalbot.spec.evals import Case
from evalbot.spec.metrics import limits_of
from evalbot.spec.project import Project
from evalbot.spec.settings import Budget, Model

if TYPE_CHECKING:
    from evalbot.plan.selection import Selected
    from evalbot.sandbox.sandboxes import Sandboxes


class Compared(Struct, frozen=True):
    result: EvalResult
    head: list[Sample]
    # These may include one that could not be judged.
    base: Sequence[Sample] = ()
    trial: Trial | None = None

    @classmethod
    def of(cls, case: Case, trial: Trial) -> Self:
        result, base = summarised(case, trial), trial.base.samples if trial.base else []
        if result.fit == "stale":
            result.newly_unfit = trial.edited or (bool(base) and base[0].outcome != "skipped")
        return cls(result, trial.head.samples, base, trial)


class Evaluator:
    """Replays evals of `head` under one budget. `async with` closes all that it opened.

    `count` is how many pieces of work the progress is to show.
    """

    def __init__(self, root: Path, head: Project, options: Options, count: int = 1) -> None:
        self.root, self.head, self.options = root, head, options
        self.warnings: list[str] = []
        # By eval, where code broke it: the replies that the base passes with, and a fix has to.
        self.telling_replies: dict[str, Tape] = {}
        self._count, self._seconds = count, 0.0
        self._stack = contextlib.AsyncExitStack()
        self._sandboxes: Sandboxes | None = None
        budget = _share(head.settings.budget, options.shard[1] if options.shard else 1)
        self._book = Book(root, self.warnings.append)
        self.models = self._models(budget, None)
        # The same models under the assistant's own budget.
        self.assistant = self._models(_assistants(budget), "assistant_usd", "assistant")
        http = HttpClient(options.environ)
        self.services = Services(self.models, self._open_sandboxes, http, options.environ)
        self.sampler = Sampler(self.services)
        self.footprints = Footprints(root, options)

    async def __aenter__(self) -> Self:
        self._started = time.perf_counter()
        self.options.progress.start(self._count)
        self._stack.callback(self.options.progress.stop)
        await self._stack.enter_async_context(self.models)
        await self._stack.enter_async_context(self.assistant)
        self._stack.callback(self.services.http.close)
        self._stack.callback(lambda: self._book.close(self._spending()))
        self._stack.callback(self.footprints.keep, self.warnings.append)
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self._stack.__aexit__(*error)
        self._seconds = round(time.perf_counter() - self._started, 3)

    @property
    def sandbox(self) -> Literal["docker", "local"] | None:
        """Where code ran, if any did."""
        return self._sandboxes.backend if self._sandboxes else None

    @property
    def totals(self) -> Totals:
        """What the work cost and took, once it is over."""
        return Totals(**self._costs())

    def add_costs_to(self, report: Report) -> None:
        """Notes in a report what the work took, and what it warned of."""
        report.warnings += self.warnings
        report.spending += self._spending()
        report.sandbox, report.missing_secrets = self.sandbox, self.models.missing_secrets
        report.totals = report.totals.model_copy(update=self._costs())

    def on_done(self) -> None:
        self.options.progress.advance()

    async def sample(
        self, subject: Subject, cache: CacheMode, *, head: Subject | None = None, index: int = 0
    ) -> Sample:
        """One replay, on an eval's budget of its own. `head` supplies the judge."""
        account = self.models.account()
        return await self.sampler.take(subject, head or subject, account, index, cache)

    async def run(
        self,
        evals: Sequence[Case],
        samples: list[tuple[str, Sample]] | None = None,
        finished: dict[str, EvalResult] | None = None,
    ) -> dict[str, EvalResult]:
        """Replays the evals on the head, several at once.

        `samples` gets each replay, with its workflow, and `finished` each result as it comes.
        """
        results = {} if finished is None else finished

        async def work(case: Case) -> None:
            results[case.key] = await self.run_one(case, samples)

        await for_each(evals, work, self.head.settings.concurrency)
        return results

    async def run_one(
        self, case: Case, samples: list[tuple[str, Sample]] | None = None
    ) -> EvalResult:
        trial = self._trial(case, None, self.options.repeat)
        await trial.sample_head()
        if samples is not None:
            samples += ((case.workflow, sample) for sample in trial.head.samples)
        self.on_done()
        return summarised(case, trial)

    async def settle(self, case: Case, repeat: int | None) -> EvalResult:
        """On the head alone. A failure that involves a model is sampled until it is no chance."""
        from evalbot.engine import verdicts

        trial = self._trial(case, None, repeat)
        if case.is_measured and not case.must_pass:
            await trial.sample_head()
        else:
            await verdicts.decide(trial, self.head.settings.gate.max_samples)
        return summarised(case, trial)

    async def compare(
        self,
        selection: Sequence["Selected"],
        base: Project,
        efforts: Mapping[str, Effort],
        *,
        by_old_judge: bool = False,
        finished: dict[str, Trial] | None = None,
    ) -> dict[str, Compared]:
        """Replays each eval on the head, and as far as its verdict needs on the base.

        `finished` gets each trial once it has an outcome.
        """
        from evalbot.engine import rounds, verdicts
        from evalbot.engine.closer_look import look_closer
        from evalbot.engine.effort import first_samples
        from evalbot.engine.second_look import second_look

        # The base's code is given the head's evals, and so may not see their hidden checks either.
        base.hide(self.head.hidden_files)
        base.take_prices_of(self.head)
        gate, repeat = base.settings.gate, self.options.repeat
        trials: dict[str, Trial] = {}
        by_step: dict[tuple[str, str | None], list[Trial]] = {}
        datasets: dict[str, list[Case]] = {}

        async def work(selected: "Selected") -> None:
            case = selected.eval
            on_base = Subject(selected.on_base, base) if selected.on_base else None
            judge = selected.old_judge if by_old_judge else None
            trial = trials[case.key] = self._trial(case, on_base, repeat, judge)
            # A judge may be swapped because it fails both sides.
            trial.edited = selected.edited and not by_old_judge
            trial.step_changed, trial.changed_steps = selected.step_changed, selected.changed_steps
            trial.effort = efforts.get(case.key, USUAL)
            if case.must_pass or not case.is_measured:
                await judge_alone(case, trial)
            if case.is_measured:
                datasets.setdefault(case.id, []).append(case)
                await rounds.first_round(trial)
            if trial.base and trial.outcome == "skipped":
                await trial.base.add(1, "use")
            if finished is not None and trial.outcome:
                finished[case.key] = trial
            if not by_old_judge:
                self.on_done()

        async def judge_alone(case: Case, trial: Trial) -> None:
            by_step.setdefault((case.workflow, case.spec.step), []).append(trial)
            await verdicts.decide(trial, gate.max_samples)
            if trial.is_the_codes_fault and trial.base and (tape := trial.base.samples[0].tape):
                self.telling_replies[case.key] = tape
            if case.key in self.options.blocked_before:
                await second_look(trial, gate.max_samples)

        async def take_more(selected: "Selected") -> None:
            case = selected.eval
            first = first_samples(case, efforts.get(case.key), repeat)
            cache: CacheMode = "use" if self.head.settings.behaviour else "only"
            await look_closer(trials[case.key], first, gate.max_samples, cache)

        at_once = self.head.settings.concurrency
        await for_each(selection, work, at_once)
        for cases in datasets.values():
            own, limits = [trials[case.key] for case in cases], limits_of(cases[0].spec.metrics)
            await rounds.further_rounds(own, limits, gate.max_samples, at_once)
        # Last, so that it cannot use up the budget that another eval's verdict needs.
        await for_each([s for s in selection if s.eval.key in efforts], take_more, at_once)
        for siblings in by_step.values():
            verdicts.pool(siblings)
        return {s.eval.key: Compared.of(s.eval, trials[s.eval.key]) for s in selection}

    def _trial(
        self, case: Case, on_base: Subject | None, repeat: int | None, judge: Model | None = None
    ) -> Trial:
        head, account = Subject(case, self.head, judge), self.models.account()
        ours: list[Sample] = []

        def side(subject: Subject, samples: list[Sample]) -> Side:
            async def take(index: int, cache: CacheMode) -> Sample:
                """A first sample has the replies of the head's, or those that it had before."""
                shared = None
                if on_base and (cache != "fresh" or index == 0):
                    earlier = samples[index:] or ours[index:]
                    shared = earlier[0].tape if earlier else Tape()
                sample = await self.sampler.take(subject, head, account, index, cache, shared)
                self.footprints.note(subject, sample)
                return sample

            return Side(take, samples)

        return Trial(
            side(head, ours),
            side(on_base, []) if on_base else None,
            repeat or case.spec.samples,
            case.spec.min_pass_rate,
        )

    def _models(self, budget: Budget, usd_setting: str | None, role: Role | None = None) -> Models:
        return Models(
            budget=budget,
            concurrency=self.head.settings.concurrency,
            cache=self.options.reply_cache(self.root),
            environ=self.options.environ,
            notify=self.warnings.append,
            usd_setting=usd_setting,
            on_paid=partial(self._book.add, role=role) if self.options.keeps_ledger else None,
        )

    def _open_sandboxes(self) -> "Sandboxes":
        from evalbot.sandbox.sandboxes import Sandboxes

        if self._sandboxes is None:
            self._sandboxes = Sandboxes(
                self.options.sandbox or self.head.settings.sandbox.mode,
                environ=self.options.environ,
                notify=self.warnings.append,
                trusted=self.options.trusted,
                workers=self.head.settings.concurrency,
                root=self.root,
            )
            self._stack.push_async_exit(self._sandboxes)
        return self._sandboxes

    def _costs(self) -> dict[str, Any]:
        return {
            "cost_usd": self.models.spent.cost_usd,
            "tokens": self.models.spent.tokens,
            "assistant_cost_usd": self.assistant.spent.cost_usd,
            "assistant_tokens": self.assistant.spent.tokens,
            "seconds": self._seconds,
        }

    def _spending(self) -> list[Spent]:
        assistants = [s.model_copy(update={"role": "assistant"}) for s in self.assistant.spending]
        return self.models.spending + assistants


def _share(budget: Budget, shards: int) -> Budget:
    dollars = {name: getattr(budget, name) / shards for name in ("per_run_usd", "assistant_usd")}
    return budget.model_copy(update=dollars | {"per_run_tokens": budget.per_run_tokens // shards})


def _assistants(budget: Budget) -> Budget:
    dollars = budget.assistant_usd
    return budget.model_copy(update={"per_run_usd": dollars, "per_eval_usd": dollars})
