"""`run`: replays evals on one version."""

from collections.abc import Sequence

from evalbot.app.closing import close
from evalbot.app.estimating import estimate_of
from evalbot.app.options import Options
from evalbot.app.replaying import evaluate
from evalbot.app.targets import Targets
from evalbot.assist.decisions.ignoring import heed_answers
from evalbot.engine.summary import listed, skipped
from evalbot.errors import InvalidFiles
from evalbot.plan.doubts import doubts
from evalbot.plan.fit import fitting
from evalbot.plan.shards import is_in, shard_of
from evalbot.repo.repository import Repository
from evalbot.results import Report
from evalbot.spec.project import Loader


def run(
    repository: Repository, targets: Targets | Sequence[str], ref: str | None, options: Options
) -> Report:
    targets = targets if isinstance(targets, Targets) else Targets(targets)
    project = Loader().load(repository.version(ref))
    report = Report(command="run", head=project.version.sha, directory=repository.directory)
    report.label = options.label
    try:
        if project.problems:
            raise InvalidFiles(project.problems)
        evals = targets.evals(project)
    except InvalidFiles as error:
        report.problems = error.problems
        return close(report)

    if options.shard:
        report.shard = shard = shard_of(*options.shard, evals)
        evals = [checked for checked in evals if is_in(shard, checked, project, pooled=False)]
    report.warnings = doubts(project, {checked.workflow for checked in evals}, evals)
    fittings = {checked.key: fitting(checked, project) for checked in evals}
    runnable = [
        checked
        for checked in evals
        if fittings[checked.key].fit == "current" and checked.spec.enabled
        if not checked.spec.draft or targets.names(checked, project)
    ]
    if options.dry_run:
        report.estimate = estimate_of(runnable, project, options.repeat)
        results = {checked.key: listed(checked, fittings[checked.key]) for checked in runnable}
    else:
        results = evaluate(
            lambda evaluation: evaluation.run(runnable, options.repeat),
            count=len(runnable),
            root=repository.root,
            head=project,
            options=options,
            report=report,
        )
    report.warnings += heed_answers(results.values(), project, project if options.trusted else None)
    report.evals = [results.get(e.key) or skipped(e, fittings[e.key]) for e in evals]
    return report if options.dry_run else close(report)
