"""`run --variant` and `--model`: the same evals and judges on each combination of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from evalbot import loading
from evalbot.commands.estimating import estimate_of
from evalbot.commands.interruption import reporting_when_stopped
from evalbot.commands.keeping import keep
from evalbot.commands.past_usage import PastUsage
from evalbot.commands.run import Chosen, choose
from evalbot.commands.targets import Targets
from evalbot.engine.alternating import Results, alternate
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.gate import close
from evalbot.engine.grid import measure_columns
from evalbot.engine.metrics import judged
from evalbot.engine.options import Options
from evalbot.engine.summary import listed
from evalbot.errors import CannotEvaluate, UsageError
from evalbot.loading.loader import YAML_SUFFIXES
from evalbot.plan.fingerprint import step_fingerprint
from evalbot.plan.fit import FitResult, fit_of
from evalbot.plan.reads import steps_under_test
from evalbot.repo.patched import Overlaid, Patched
from evalbot.repo.repository import Repository, git_top
from evalbot.repo.version import Version
from evalbot.results import Estimate, GridReport, Report, Usage, new_id
from evalbot.results.grid import Grid, GridColumn
from evalbot.spec.evals import Case
from evalbot.spec.project import Project

AS_WRITTEN = "as written"
MOST_COLUMNS = 24


@dataclass(frozen=True)
class _Column:
    name: str
    variant: str | None
    model: str | None
    project: Project
    fits: dict[str, FitResult]
    evals: list[Case]


async def run_grid(
    repository: Repository,
    targets: Targets,
    ref: str | None,
    variants: Sequence[str],
    models: Sequence[str | None],
    options: Options,
) -> Report:
    """Stores a run for each column. What was replayed comes back as a `GridReport`.

    Among `models`, None stands for those that the steps name.
    """
    if options.shard:
        raise UsageError("--variant and --model cannot be combined with --shard")
    report, chosen = choose(
        repository, loading.load_with_problems(repository.version(ref)), targets, options
    )
    if chosen is None:
        return report
    columns = _columns(repository, chosen, variants, models)
    report.warnings += _warnings(columns)
    if options.dry_run:
        past = PastUsage(repository.root)
        parts = (estimate_of(c.evals, c.project, options.repeat, past=past) for c in columns)
        report.estimate = sum(parts, Estimate())
        planned = {case.key: listed(case, chosen.fits[case.key]) for case in chosen.runnable}
        chosen.finish(report, planned, options)
        return report

    count = sum(len(column.evals) for column in columns)
    sides = [(column.project, {case.key for case in column.evals}) for column in columns]
    results: list[Results] = [{} for _ in columns]
    evaluator = Evaluator(repository.root, chosen.project, options, count)

    def so_far() -> Report:
        evaluator.add_costs_to(report)
        pairs = zip(columns, results, strict=True)
        whole = [chosen.cut_short(column.evals) | own for column, own in pairs]
        return GridReport.of(_side_by_side(report, chosen, columns, whole, options))

    async with reporting_when_stopped(so_far), evaluator:
        await alternate(evaluator, chosen.runnable, sides, options.repeat, results)
    evaluator.add_costs_to(report)
    runs = _side_by_side(report, chosen, columns, results, options)
    for run in runs:
        keep(run, repository)
        # They are on disk now, and the page of a large dataset needs the room.
        for sample in (sample for result in run.evals for sample in result.replays):
            sample.trace.clear()
    return GridReport.of(runs)


def _side_by_side(
    report: Report, chosen: Chosen, columns: list[_Column], results: list[Results], options: Options
) -> list[Report]:
    runs = [_run_of(column, number, report) for number, column in enumerate(columns)]
    for run, column, own in zip(runs, columns, results, strict=True):
        unfit = {key: fit for key, fit in column.fits.items() if fit.status != "current"}
        replace(chosen, fits=chosen.fits | unfit).finish(run, own, options)
        close(run)
        run.warnings += _if_no_model_was_asked(column, run)
    named = zip(columns, runs, strict=True)
    grid = Grid(
        columns=[
            GridColumn(name=c.name, run=r.id, variant=c.variant, model=c.model) for c, r in named
        ]
    )
    measure_columns(grid.columns, runs)
    runs[0].error = next(filter(None, map(_why_unevaluated, columns[1:], runs[1:])), None)
    close(runs[0])
    for run in runs:
        run.grid, run.created = grid, datetime.now(UTC)
    return runs


def _columns(
    repository: Repository, chosen: Chosen, variants: Sequence[str], models: Sequence[str | None]
) -> list[_Column]:
    variants, models = list(dict.fromkeys(variants)), list(dict.fromkeys(models)) or [None]
    if not variants and len(models) == 1:
        models = [None, *models]
    if (count := (1 + len(variants)) * len(models)) > MOST_COLUMNS:
        raise UsageError(f"that makes {count} columns, and the most is {MOST_COLUMNS}")
    versions: dict[str | None, Project] = {None: chosen.project}
    for name in variants:
        versions[name] = _without_evals(
            variant_version(name, repository, chosen.project.version), name
        )
        versions[name].hidden_files = chosen.project.hidden_files
    columns = []
    for variant, project in versions.items():
        fits = {case.key: fit_of(case, project) for case in chosen.runnable}
        evals = [case for case in chosen.runnable if fits[case.key].status == "current"]
        for model in models:
            name = " · ".join(filter(None, [variant, model])) or AS_WRITTEN
            columns.append(_Column(name, variant, model, _asking(model, project), fits, evals))
    return columns


def _asking(model: str | None, project: Project) -> Project:
    if model is None:
        return project
    if not model.strip():
        raise UsageError("`--model` takes an alias, `provider:model` or a model's name")
    try:
        return replace(project, forced_model=project.settings.model(model))
    except CannotEvaluate as error:
        raise UsageError(f"`--model {model}`: {error}") from None


def _run_of(column: _Column, number: int, whole: Report) -> Report:
    """All were made under one budget, and each keeps its own part."""
    run = whole.model_copy(deep=True, update={"id": new_id(), "head": column.project.version.sha})
    run.label = " · ".join(filter(None, [whole.label, column.name]))
    run.spending = [line for line in run.spending if line.column == number]
    spent = sum((line.usage for line in run.spending), Usage())
    run.totals.cost_usd, run.totals.tokens = spent.cost_usd, spent.tokens
    return run


def _why_unevaluated(column: _Column, run: Report) -> str | None:
    if not (run.totals.error or run.gate == "error"):
        return None
    why = next((result.reason for result in run.evals if result.outcome == "error"), None)
    why = why or next((result.reason for result in run.evals), "nothing was selected")
    return f"`{column.name}` could not be evaluated: {why}"


def _if_no_model_was_asked(column: _Column, run: Report) -> Iterator[str]:
    samples = [sample for result in run.evals for sample in judged(result.replays)]
    if column.model and samples and not any(sample.usage.turns for sample in samples):
        yield "no step under test asked a model, so `--model` changed nothing"


def _without_evals(version: Version, name: str) -> Project:
    """Its own evals are never replayed, so they need not be read, or valid."""
    hidden = dict.fromkeys(path for path in version.files("evals") if path.endswith(YAML_SUFFIXES))
    project = loading.load_with_problems(Patched(version, hidden))
    if problems := sorted(set(project.problems)):
        raise UsageError(
            "\n".join([f"the variant `{name}` has invalid files:", *map(str, problems)])
        )
    return project


def _warnings(columns: Sequence[_Column]) -> Iterator[str]:
    project = columns[0].project
    for column in {c.variant: c for c in columns[::-1] if c.variant is not None}.values():
        variant, name = column.project, column.variant
        places = dict.fromkeys(
            (case.workflow, key)
            for case in column.evals
            for side in (project, variant)
            for key in steps_under_test(case, side.workflows[case.workflow])
        )
        if places and all(_behaviour(*at, project) == _behaviour(*at, variant) for at in places):
            yield f"`{name}` differs in none of the steps under test, so this measures noise"
        for workflow, key in places:
            ours, theirs = _model(workflow, key, project), _model(workflow, key, variant)
            if ours and theirs and ours != theirs:
                yield f"the models differ: `{workflow}:{key}` asks {ours}, and in `{name}` {theirs}"


def _behaviour(name: str, key: str, project: Project) -> object:
    workflow = project.workflows[name]
    if (step := workflow.steps.get(key)) is None:
        return None
    whole = step_fingerprint(step, workflow, project)
    return whole.digests, whole.watched and whole.watched.ids()


def _model(name: str, key: str, project: Project) -> str | None:
    step = project.workflows[name].steps.get(key)
    if step is None or step.traits.prompt is None:
        return None
    try:
        model = project.step_model(step.traits.prompt.model)
    except CannotEvaluate:
        return None
    where = f" at {model.base_url}" if model.base_url else ""
    return f"{model.provider}:{model.model}{where}"


def variant_version(name: str, repository: Repository, current: Version) -> Version:
    """The version that `--variant` names: a commit, another checkout, or the files that differ."""
    folder = Path(name)
    if not (name and folder.is_dir()):
        try:
            return repository.commit(name)
        except UsageError as error:
            raise UsageError(f"`--variant`: there is no folder `{name}`, and {error}") from None
    folder = folder.resolve()
    top = git_top(folder)
    if top and folder in (top, top / repository.directory):
        return Repository(top / repository.directory).working_tree()
    return Overlaid(current, folder)
