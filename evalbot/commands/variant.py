"""`run --variant`: the same evals and judges on two versions, and how they differ."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from evalbot import loading
from evalbot.commands.estimating import estimate_of
from evalbot.commands.run import Chosen, choose, keep
from evalbot.commands.targets import Targets
from evalbot.engine.alternating import alternate
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.gate import close
from evalbot.engine.options import Options
from evalbot.engine.summary import listed, skipped
from evalbot.errors import CannotEvaluate, UsageError
from evalbot.loading.loader import YAML_SUFFIXES
from evalbot.plan.fingerprint import step_fingerprint
from evalbot.plan.fit import fit_of
from evalbot.plan.reads import steps_under_test
from evalbot.records.analysis.diff import compare
from evalbot.records.analysis.sampled import Sampled
from evalbot.repo.patched import Overlaid, Patched
from evalbot.repo.repository import Repository, git_top
from evalbot.repo.version import Version
from evalbot.results import Estimate, Report, Spent, Usage
from evalbot.results.figures import VariantReport
from evalbot.spec.evals import Case
from evalbot.spec.project import Project


async def run_variant(
    repository: Repository, targets: Targets, ref: str | None, variant: str, options: Options
) -> Report:
    """Stores both runs. What was replayed comes back as a `VariantReport`."""
    if options.shard:
        raise UsageError("--variant cannot be combined with --shard")
    report, chosen = choose(
        repository, loading.load_with_problems(repository.version(ref)), targets, options
    )
    if chosen is None:
        return report
    version = variant_version(variant, repository, chosen.project.version)
    other = _without_evals(version, variant)
    other.hidden_files = chosen.project.hidden_files
    fits = {case.key: fit_of(case, other) for case in chosen.runnable}
    unfit = {key for key, found in fits.items() if found.status != "current"}
    shared = [case for case in chosen.runnable if case.key not in unfit]
    report.warnings += _warnings(shared, chosen.project, other)
    if options.dry_run:
        return _dry_run(report, chosen, estimate_of(shared, other, options.repeat), options)

    count = len(chosen.runnable) + len(shared)
    async with Evaluator(repository.root, chosen.project, options, count) as evaluator:
        ours, theirs = await alternate(evaluator, chosen.runnable, other, unfit, options.repeat)
    evaluator.add_costs_to(report)
    twin = Report(command="run", head=version.sha, directory=report.directory)
    twin.label = " ".join(filter(None, [options.label, f"variant {variant}"]))
    twin.evals = [theirs.get(e.key) or skipped(e, fits[e.key]) for e in chosen.runnable]
    twin.datasets = report.datasets
    _split_spending(report, twin)
    chosen.finish(report, ours, options)
    if close(twin).totals.error or twin.gate == "error":
        why = next((result.reason for result in twin.evals if result.outcome == "error"), None)
        why = why or next((result.reason for result in twin.evals), "nothing was selected")
        report.error = f"the variant could not be evaluated: {why}"
    twin.created = datetime.now(UTC)
    for run in (close(report), twin):
        keep(run, repository)
        # They are on disk now, and the comparison of a large dataset needs the room.
        for sample in (sample for result in run.evals for sample in result.replays):
            sample.trace.clear()
    report.warnings += twin.warnings
    comparison = compare(Sampled(report), Sampled(twin))
    return VariantReport(**dict(report), comparison=comparison, variant=twin)


def _without_evals(version: Version, name: str) -> Project:
    """Its own evals are never replayed, so they need not be read, or valid."""
    hidden = dict.fromkeys(path for path in version.files("evals") if path.endswith(YAML_SUFFIXES))
    project = loading.load_with_problems(Patched(version, hidden))
    if problems := sorted(set(project.problems)):
        raise UsageError(
            "\n".join([f"the variant `{name}` has invalid files:", *map(str, problems)])
        )
    return project


def _warnings(evals: Sequence[Case], project: Project, variant: Project) -> Iterator[str]:
    places: dict[tuple[str, str], None] = {}
    for case in evals:
        for side in (project, variant):
            for key in steps_under_test(case, side.workflows[case.workflow]):
                places[case.workflow, key] = None
    if places and all(_behaviour(*at, project) == _behaviour(*at, variant) for at in places):
        yield "the variant differs in none of the steps under test, so this measures noise"
    for workflow, key in places:
        ours, theirs = _model(workflow, key, project), _model(workflow, key, variant)
        if ours and theirs and ours != theirs:
            yield f"the models differ: `{workflow}:{key}` asks {ours}, and on the variant {theirs}"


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
        model = project.settings.model(step.traits.prompt.model)
    except CannotEvaluate:
        return None
    where = f" at {model.base_url}" if model.base_url else ""
    return f"{model.provider}:{model.model}{where}"


def _dry_run(report: Report, chosen: Chosen, theirs: Estimate, options: Options) -> Report:
    ours = estimate_of(chosen.runnable, chosen.project, options.repeat)
    report.estimate = Estimate(
        replays=ours.replays + theirs.replays,
        model_calls=ours.model_calls + theirs.model_calls,
        tokens=ours.tokens + theirs.tokens,
        cost_usd=(Usage(cost_usd=ours.cost_usd) + Usage(cost_usd=theirs.cost_usd)).cost_usd,
    )
    results = {e.key: listed(e, chosen.fits[e.key]) for e in chosen.runnable}
    chosen.finish(report, results, options)
    return report


def _split_spending(report: Report, twin: Report) -> None:
    """Both were made under one budget, and each keeps its own part."""
    lines: dict[str, list[Spent]] = {"head": [], "base": []}
    for line in report.spending:
        lines[line.side].append(line.model_copy(update={"side": "head"}))
    twin.sandbox, twin.totals.seconds = report.sandbox, report.totals.seconds
    for run, own in ((report, lines["head"]), (twin, lines["base"])):
        spent = sum((line.usage for line in own), Usage())
        run.spending, run.totals.cost_usd, run.totals.tokens = own, spent.cost_usd, spent.tokens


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
