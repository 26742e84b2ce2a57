"""The nightly job's work: evals and batches, then examples and drafts, all under one budget."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from evalbot.commands.run import Chosen, choose
from evalbot.commands.targets import Targets
from evalbot.decisions import fingerprints
from evalbot.decisions.candidates import candidates, is_declined
from evalbot.decisions.pending import open_decisions
from evalbot.decisions.situation import Situation
from evalbot.drafts.draft import Draft
from evalbot.drafts.drafting import draft_step
from evalbot.drafts.model import TRIES
from evalbot.drafts.rules import draft_for_survivors
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.gate import close
from evalbot.engine.options import Options
from evalbot.engine.scheduling import for_each
from evalbot.engine.summary import datasets_of, unfinished
from evalbot.errors import Unavailable, UsageError
from evalbot.records.executing import Executor
from evalbot.records.store.runs import Store
from evalbot.repo.repository import Repository
from evalbot.results import EvalResult, Report
from evalbot.results.decisions import Decision
from evalbot.results.drafts import DraftedStep
from evalbot.results.recorded import RecordedRun
from evalbot.spec.decisions import step_subject
from evalbot.spec.evals import Case
from evalbot.spec.project import Project

OUT_OF_TIME = "the job's time budget ran out: raise `EVALBOT_MINUTES` and `timeout-minutes`"


@dataclass(frozen=True)
class Plan:
    # By `time.monotonic`.
    deadline: float
    # Empty for every eval; None for the batches alone.
    selectors: Sequence[str] | None = ()
    batches: Sequence[str] = ()
    # The keys that failed the night before. None where no failure can be called new or old.
    known_failures: Collection[str] | None = None
    # Given a candidate's workflow, step and fingerprint. None runs no examples either.
    wants_draft: Callable[[str, str, str], bool] | None = None


@dataclass
class Attempt:
    """At drafting one step's evals."""

    told: DraftedStep
    fingerprint: str
    drafts: list[Draft]
    # It dropped the rules of the step's prompts, which is paid for even where all are tested.
    has_mutated: bool = False

    @property
    def subject(self) -> str:
        return step_subject(self.told.workflow, self.told.step)

    @property
    def was_in_vain(self) -> bool:
        """Whether the assistant was paid for all of its tries, and no draft came of it."""
        was_paid = self.has_mutated or len(self.told.sent_back) >= TRIES
        return was_paid and not (self.drafts or self.told.met_outage)


@dataclass
class Night:
    report: Report
    # The keys of each batch's evals.
    batches: dict[str, set[str]] = field(default_factory=dict)
    # Newest first.
    runs: list[RecordedRun] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    # What could not be done, apart from evals.
    troubles: list[str] = field(default_factory=list)


async def run_night(
    repository: Repository, project: Project, plan: Plan, options: Options
) -> Night:
    options = replace(options, cache=False)
    report, selected = choose(repository, project, Targets(plan.selectors or ()), options)
    night = Night(report)
    if selected is None:
        return night
    parts = [] if plan.selectors is None else [selected]
    repeats = {e.key: options.repeat or e.spec.samples for part in parts for e in part.runnable}
    for name in plan.batches:
        try:
            batch = choose(repository, project, Targets(batch=name), options)[1]
        except UsageError as error:
            night.troubles.append(f"the batch `{name}` could not start: {error}")
            continue
        assert batch is not None
        parts.append(batch)
        night.batches[name] = {case.key for case in batch.evals}
        repeats |= {e.key: max(e.spec.samples, repeats.get(e.key, 1)) for e in batch.runnable}
    evals = list({case.key: case for part in parts for case in part.evals}.values())
    report.datasets = datasets_of(evals)
    chosen = Chosen(project, evals, selected.fits, [project.evals[key] for key in repeats])
    stored = Store(repository.root).recorded(project) if plan.known_failures is not None else []
    async with Evaluator(repository.root, project, options, len(repeats)) as evaluator:
        chosen.finish(report, await _replayed(evaluator, chosen, repeats, plan), options)
        night.runs = stored
        try:
            async with asyncio.timeout_at(plan.deadline):
                if plan.wants_draft:
                    await _run_examples(evaluator, night)
                    await _draft(evaluator, night, plan.wants_draft)
                    await _draft_for_rules(evaluator, night, plan.wants_draft)
        except TimeoutError:
            night.troubles.append(f"drafting was cut short, as {OUT_OF_TIME}")
    evaluator.add_costs_to(report)
    night.decisions = open_decisions(Situation(project, night.runs, [report]))
    report.warnings += night.troubles
    if close(report).gate == "passed" and night.troubles:
        report.error = night.troubles[0]
    close(report)
    return night


async def _replayed(
    evaluator: Evaluator, chosen: Chosen, repeats: dict[str, int], plan: Plan
) -> dict[str, EvalResult]:
    results = {
        case.key: unfinished(case, chosen.fits[case.key], OUT_OF_TIME) for case in chosen.runnable
    }

    async def replay(case: Case) -> None:
        result = results[case.key] = await evaluator.settle(case, repeats[case.key])
        if result.verdict == "new_failure" and plan.known_failures is None:
            result.verdict = None
        elif result.verdict == "new_failure" and result.key in (plan.known_failures or ()):
            result.verdict = "already_failing"
        evaluator.on_done()

    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout_at(plan.deadline):
            await for_each(chosen.runnable, replay, chosen.project.settings.concurrency)
    return results


async def _run_examples(evaluator: Evaluator, night: Night) -> None:
    project, services = evaluator.head, evaluator.services
    for name, workflow in project.workflows.items():
        for number, example in enumerate(
            workflow.examples if project.settings.is_automatic(name) else (), 1
        ):
            executor = Executor(workflow, project, services, example.stubs, live=False)
            run = await executor.execute(example.trigger, example.inputs)
            run.source = f"example {number}"
            night.runs.insert(0, run)
            which = f"{run.source} of `{name}`"
            if run.error:
                night.troubles.append(f"{which} could not be run: {run.error}")
            for key, step in run.steps.items():
                if step.status == "failed":
                    night.report.warnings.append(f"{which} failed at `{key}`: {step.error}")


async def _draft(
    evaluator: Evaluator, night: Night, is_wanted: Callable[[str, str, str], bool]
) -> None:
    project = evaluator.head
    for candidate in candidates(Situation(project, night.runs, [night.report]), asked=False):
        workflow, step = candidate.workflow, candidate.step
        fingerprint = fingerprints.of_step(workflow, step, project)
        if is_wanted(workflow, step, fingerprint):
            told = DraftedStep(workflow=workflow, step=step)
            attempt = Attempt(told, fingerprint, await draft_step(evaluator, told, night.runs))
            night.attempts.append(attempt)
            if told.met_outage:
                night.troubles.append(f"`{attempt.subject}` could not be drafted: {told.error}")


async def _draft_for_rules(
    evaluator: Evaluator, night: Night, is_wanted: Callable[[str, str, str], bool]
) -> None:
    """With what the candidates have left of the budget. Running out of it is no trouble."""
    project, attempted = evaluator.head, {attempt.subject for attempt in night.attempts}
    by_step: dict[tuple[str, str], list[Case]] = {}
    for result in night.report.evals:
        asked = any(replay.usage.turns for replay in result.replays)
        if result.step and result.outcome == "passed" and asked and result.key in project.evals:
            by_step.setdefault((result.workflow, result.step), []).append(project.evals[result.key])
    for (workflow, step), evals in by_step.items():
        fingerprint = fingerprints.of_step(workflow, step, project)
        is_due = project.settings.is_automatic(workflow) and is_wanted(workflow, step, fingerprint)
        is_settled = step_subject(workflow, step) in attempted
        if not is_due or is_settled or is_declined(workflow, step, project):
            continue
        attempt = Attempt(DraftedStep(workflow=workflow, step=step), fingerprint, [], True)
        night.attempts.append(attempt)
        spent = evaluator.assistant.spent.tokens
        try:
            await draft_for_survivors(evaluator, attempt.told, evals, attempt.drafts)
        except Unavailable:
            # What has been paid for once is not begun again each night.
            attempt.has_mutated = evaluator.assistant.spent.tokens > spent
            return
