"""From recorded runs to one eval with cases, and the proof of what it catches."""

import re
from collections.abc import Sequence

from evalbot.documents.document import Document
from evalbot.documents.writing import to_yaml
from evalbot.drafts.code import table
from evalbot.drafts.code.bench import Bench, FixtureTrial
from evalbot.drafts.code.covering import cover
from evalbot.drafts.code.expectations import checks_on, checks_on_keys, fewest
from evalbot.drafts.code.exploring import Explorer
from evalbot.drafts.code.fixtures import Data
from evalbot.drafts.code.seeds import Seed
from evalbot.drafts.code.shrinking import (
    does_something,
    sampled,
    shrunk,
    without_idle_fields,
)
from evalbot.drafts.code.vocabulary import Vocabulary
from evalbot.drafts.draft import Draft
from evalbot.drafts.fullness import is_blank
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.sample import Sample
from evalbot.errors import CannotEvaluate
from evalbot.mutation.conduct import conduct_of, varying_fields
from evalbot.mutation.mutants import Mutant, mutants_of
from evalbot.mutation.run import MutationRun
from evalbot.spec.datasets.expansion import Eval
from evalbot.spec.datasets.rows import laid_over
from evalbot.spec.evals import Case
from evalbot.spec.workflow import Workflow
from evalbot.values import JsonObject
from evalbot.wording import gist

# Replays that have to agree. A coin would agree with itself in 1 of 32,768 such series.
REPLAYS, REPLAYS_WITH_CHANCE = 2, 16
EXAMPLES = 3

_CRUDE = ("true", "false", '""', "pass", ";")
_CHANCE = re.compile(r"random|uuid|secrets|shuffle", re.I)
_SUCCEEDS = [{"status": "succeeded"}]
_FAILS: list[JsonObject] = [{"status": "failed"}]


class Drafter:
    def __init__(self, evaluator: Evaluator, workflow: Workflow, key: str, now: str | None):
        step = workflow.steps[key]
        code = step.inline_code
        assert code is not None
        self._code = code
        self._evaluator, self._workflow, self._step = evaluator, workflow, step
        self._head: JsonObject = {"step": key} | ({"now": now} if now else {})
        self._name = re.sub(r"[^\w-]+", "-", key).strip("-").lower() or "step"
        self._hunt = MutationRun(evaluator, workflow.name, key)
        self._mutants = mutants_of(code.language, code.source)
        self._replays = REPLAYS_WITH_CHANCE if _CHANCE.search(code.source) else REPLAYS
        self._varying: set[str] = set()

    async def draft(self, seeds: Sequence[Seed]) -> Draft | None:
        """None if no run gives anything to check, or if the step's evals catch as much."""
        usable = await self._usable(seeds)
        if not usable:
            return None
        run_id, trials = await self._search(usable)
        spec = await self._spec(trials)
        return await self._proven(spec, run_id) if spec else None

    async def _usable(self, seeds: Sequence[Seed]) -> list[Seed]:
        """Those on which the step succeeds; the first is one on which it does something."""
        telling, idle, error = list[Seed](), list[Seed](), None
        for seed in seeds:
            samples = await self._samples(thinned := sampled(seed.data), _SUCCEEDS)
            if samples[0].outcome == "passed":
                seed = Seed(seed.run_id, thinned, seed.now)
            else:
                samples = await self._samples(seed.data, _SUCCEEDS)
            if all(sample.outcome == "passed" for sample in samples):
                self._note_what_varies(samples)
                is_idle = is_blank(samples[0].output) and not samples[0].calls
                (idle if is_idle else telling).append(seed)
            elif samples[0].outcome == "error":
                error = samples[0]
        if error and not telling:
            unpaid = "it asks a model, which drafting does not pay for; try `evalbot make`"
            raise CannotEvaluate(unpaid if error.asked_a_model else error.reason)
        return telling and telling + idle

    async def _search(self, seeds: list[Seed]) -> tuple[str, list[FixtureTrial]]:
        """The run that the first case is from, and the cases."""
        [case] = self._evals(self._head | {"expect": _SUCCEEDS})
        sandboxes, project = self._evaluator.services.sandboxes, self._evaluator.head
        workflow, step, clock = self._workflow, self._step, case.spec.clock
        bench = Bench(
            sandboxes, project, workflow, step, self._code, self._mutants, clock, self._varying
        )
        await bench.calibrate(seeds[0].data)
        tried = await bench.trials([(seed.data, bench.everyone) for seed in seeds])
        run_ids = [seed.run_id for seed, trial in zip(seeds, tried, strict=True) if trial]
        trials = [trial for trial in tried if trial]
        if not any(map(does_something, trials)):
            return seeds[0].run_id, [FixtureTrial(seeds[0].data, "", frozenset(), [])]

        vocabulary = Vocabulary(self._code, workflow.inputs, (trial.data for trial in trials))
        trials = await without_idle_fields(bench, trials, vocabulary, keep_mentioned=True)
        vocabulary = Vocabulary(self._code, workflow.inputs, (trial.data for trial in trials))
        # The clock is held at the time of the first run, so the first case has to be from that.
        eligible = list(filter(does_something, trials))[: 1 if clock else None]
        richest = max(eligible, key=lambda trial: len(trial.kills))
        first = await bench.in_full(await shrunk(bench, richest, None))
        found = await Explorer(bench, vocabulary, [first, *trials]).explore()
        _, *others = await cover(bench, first, found)
        cases = [first, *[await shrunk(bench, trial, first.data) for trial in others]]
        cases = await without_idle_fields(bench, cases, vocabulary, keep_mentioned=False)
        return run_ids[trials.index(richest)], cases

    async def _spec(self, trials: list[FixtureTrial]) -> JsonObject | None:
        first = trials[0]
        if not (expect := await self._checks(first.data, first.kills, thorough=True)):
            return None
        shared = table.shared_by([trial.data for trial in trials])
        cases, lines = [], self._code.source.split("\n")
        names = [table.FIRST_CASE]
        for trial in trials[1:]:
            own = table.beyond(shared, trial.data)
            data = laid_over(shared, own)
            if checks := await (
                self._refusal(data) if trial.is_refused else self._checks(data, trial.kills)
            ):
                rules = "\n".join(lines[self._mutants[n].line - 1] for n in trial.kills)
                names.append(table.case_name(trial.data, first.data, rules, names))
                cases.append({"case_id": names[-1], **table.written(own), "expect": checks})
        if not cases:
            return self._head | table.written(first.data) | {"expect": expect}
        own = table.written(table.beyond(shared, first.data))
        cases.insert(0, {"case_id": table.FIRST_CASE, **own, "expect": expect})
        return self._head | table.written(shared) | {"cases": cases}

    async def _checks(
        self, data: Data, kills: frozenset[int], thorough: bool = False
    ) -> list[JsonObject]:
        """As few as kill the mutants; if `thorough`, also one on each part of the result."""
        samples = await self._samples(data, _SUCCEEDS)
        self._note_what_varies(samples)
        plain = checks_on(samples[0], self._varying, self._step.reads().named("tools"))
        if not plain or any(sample.outcome != "passed" for sample in samples):
            return []
        checks = plain + checks_on_keys(samples[0], self._varying)
        samples = await self._samples(data, checks)
        checks = [c for place, c in enumerate(checks) if all(place in s.passes for s in samples)]
        if not checks:
            return []
        case = self._eval(data, checks)
        variants = (self._hunt.variant(self._mutants[number]) for number in sorted(kills))
        failing = [(await self._hunt.replay(case, variant)).failures for variant in variants]
        return fewest(checks, plain if thorough else [], failing)

    async def _refusal(self, data: Data) -> list[JsonObject]:
        samples = await self._samples(data, _FAILS)
        return _FAILS if all(sample.outcome == "passed" for sample in samples) else []

    async def _proven(self, spec: JsonObject, run_id: str) -> Draft | None:
        """Replays the draft as it will be read from its file."""
        for case in self._evals(spec):
            await self._hunt.admit(case)
        dead = [fate.mutant for fate in await self._hunt.fates(self._mutants) if fate.is_dead]
        if await self._are_caught_already(dead):
            return None
        return Draft(
            workflow=self._workflow.name,
            step=self._hunt.step,
            name=self._name,
            spec=spec,
            run_id=run_id,
            catches=_examples(dead),
            killed=len(dead),
            mutants=len(self._mutants),
            passes=not self._hunt.left_out,
        )

    async def _are_caught_already(self, mutants: list[Mutant]) -> bool:
        hunt = MutationRun(self._evaluator, self._workflow.name, self._hunt.step)
        for case in self._evaluator.head.evals.values():
            is_own = (case.workflow, case.spec.step) == (hunt.workflow, hunt.step)
            if is_own and case.spec.enabled:
                await hunt.admit(case)
        return bool(hunt.evals) and all(fate.is_dead for fate in await hunt.fates(mutants))

    def _note_what_varies(self, samples: list[Sample]) -> None:
        for sample in samples[1:]:
            self._varying.update(varying_fields(conduct_of(samples[0]), conduct_of(sample)))

    async def _samples(self, data: Data, checks: list[JsonObject]) -> list[Sample]:
        case, head = self._eval(data, checks), self._evaluator.head
        return [await self._hunt.replay(case, head, index) for index in range(self._replays)]

    def _eval(self, data: Data, checks: list[JsonObject]) -> Case:
        return self._evals(self._head | table.written(data) | {"expect": checks})[0]

    def _evals(self, spec: JsonObject) -> list[Case]:
        eval_id = f"{self._workflow.name}/{self._name}"
        document = Document(f"evals/{eval_id}.yaml", to_yaml(spec))
        source = Eval(eval_id, self._workflow.name, document)
        return source.evals(self._evaluator.head.version)


def _examples(dead: list[Mutant]) -> list[str]:
    """A few from all over the code, and of those rather the subtle than the crude."""
    subtle = [m for m in dead if m.after.lower() not in _CRUDE and 8 < len(m.before) < 50]
    by_line = list({mutant.line: mutant for mutant in reversed(subtle or dead)}.values())[::-1]
    spread = by_line[:: max(1, len(by_line) // EXAMPLES)][:EXAMPLES]
    return [f"line {m.line}: {_short(m.before)} → {_short(m.after)}" for m in spread]


def _short(code: str) -> str:
    return f"`{gist(code, 50)}`"
