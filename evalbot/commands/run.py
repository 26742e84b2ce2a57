"""`run`: replays evals on one version."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from evalbot import loading
from evalbot.commands.interruption import reporting_when_stopped
from evalbot.commands.targets import Targets
from evalbot.decisions.ignoring import heed_answers
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.gate import close, note_coverage
from evalbot.engine.options import Options
from evalbot.engine.sample import Sample
from evalbot.engine.summary import datasets_of, listed, skipped, unfinished
from evalbot.errors import InvalidFiles
from evalbot.plan.fit import FitResult, fit_of
from evalbot.plan.shards import is_in, shard_of
from evalbot.plan.warnings import warnings_about
from evalbot.privacy.masker import masked
from evalbot.records.store.spending import Spending
from evalbot.repo.repository import Repository
from evalbot.results import INTERRUPTED, EvalResult, Report, Spent, StepRun
from evalbot.spec.evals import Case
from evalbot.spec.project import Project


class Chosen(Struct, frozen=True):
    """The evals that a run is about, and those of them that can be replayed."""

    project: Project
    evals: list[Case]
    fits: dict[str, FitResult]
    runnable: list[Case]

    def only(self, case: Case) -> "Chosen":
        return replace(self, evals=[case])

    def cut_short(self, cases: list[Case]) -> dict[str, EvalResult]:
        return {case.key: unfinished(case, self.fits[case.key], INTERRUPTED) for case in cases}

    def finish(self, report: Report, results: dict[str, EvalResult], options: Options) -> None:
        # Not the project's, which lacks one-off evals and the cases of `--dataset`.
        project, evals = self.project, {case.key: case for case in self.evals}
        report.warnings += heed_answers(
            results.values(), evals, project, project if options.trusted else None
        )
        report.evals = [results.get(e.key) or skipped(e, self.fits[e.key]) for e in self.evals]


async def run(
    repository: Repository,
    targets: Targets,
    ref: str | None,
    options: Options,
    coverage: bool = False,
) -> Report:
    report, chosen = choose(
        repository, loading.load_with_problems(repository.version(ref)), targets, options
    )
    if chosen is None:
        return report
    if options.dry_run:
        from evalbot.commands.estimating import estimate_of
        from evalbot.commands.past_usage import PastUsage

        past = PastUsage(repository.root)
        report.estimate = estimate_of(chosen.runnable, chosen.project, options.repeat, past=past)
        results = {e.key: listed(e, chosen.fits[e.key]) for e in chosen.runnable}
    else:
        count = len(chosen.runnable)
        samples: list[tuple[str, Sample]] = []
        evaluator, results = Evaluator(repository.root, chosen.project, options, count), {}

        def so_far() -> Report:
            evaluator.add_costs_to(report)
            chosen.finish(report, chosen.cut_short(chosen.runnable) | results, options)
            return report

        asyncio.get_running_loop().call_later(0.1, _warm_up)
        async with reporting_when_stopped(so_far), evaluator:
            await evaluator.run(chosen.runnable, samples if coverage else None, results)
        evaluator.add_costs_to(report)
        if coverage:
            from evalbot.coverage.measuring import marks_of_app, tools_offered

            note_coverage(report, marks_of_app(samples, chosen.project))
            report.tools_offered = tools_offered(sample for _, sample in samples)
    chosen.finish(report, results, options)
    return report if options.dry_run else close(report)


def _warm_up() -> None:
    """Does while the first replays wait what would else hold up the second ones, or the end."""
    from evalbot.commands import keeping  # noqa: F401
    from evalbot.records.store.trace_files import Trace

    for model in (StepRun, Spent, Spending, Trace, Report):
        model.model_rebuild()
    masked({"text": 'The password is "0000 0000 0000 0000".'})


def choose(
    repository: Repository, project: Project, targets: Targets, options: Options
) -> tuple[Report, Chosen | None]:
    """Begins the report. Where the files are invalid it is complete, and nothing is chosen."""
    # Its schema is needed only to store it.
    report = Report.model_construct(command="run", head=project.version.sha)
    report.directory = repository.directory
    report.label, report.dataset = options.label, str(targets.dataset) if targets.dataset else None
    try:
        if project.problems:
            raise InvalidFiles(project.problems)
        evals = targets.evals(project)
    except InvalidFiles as error:
        report.problems = error.problems
        return close(report), None

    report.datasets = datasets_of(evals)
    if options.shard:
        report.shard = shard = shard_of(*options.shard, evals, project)
        evals = [case for case in evals if is_in(shard, case, project, pooled=False)]
    report.warnings = warnings_about(project, {case.workflow for case in evals}, evals)
    if not project.workflows and not evals:
        report.warnings.append("there is no workflow here; `evalbot init` sets one up")
    fits = {case.key: fit_of(case, project) for case in evals}
    runnable = []
    for case in evals:
        if fits[case.key].status != "current" or not case.spec.enabled:
            continue
        if not case.spec.draft or targets.names(case, project):
            runnable.append(case)
    return report, Chosen(project, evals, fits, runnable)
