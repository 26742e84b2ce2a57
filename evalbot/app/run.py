"""`run`: replays evals on one version."""

from collections.abc import Sequence

from evalbot.app.closing import close
from evalbot.app.estimating import estimate_of
from evalbot.app.options import Options
from evalbot.app.replaying import evaluate
from evalbot.engine.summary import listed, skipped
from evalbot.plan.doubts import doubts
from evalbot.plan.fit import fitting
from evalbot.plan.selectors import is_named, pick
from evalbot.repo.repository import Repository
from evalbot.results import Report
from evalbot.spec.project import Loader


def run(
    repository: Repository, selectors: Sequence[str], ref: str | None, options: Options
) -> Report:
    project = Loader().load(repository.version(ref))
    report = Report(command="run", head=project.version.sha, directory=repository.directory)
    if project.problems:
        report.problems = sorted(set(project.problems))
        return close(report)

    evals = pick(project, selectors)
    report.warnings = doubts(project, {checked.workflow for checked in evals}, evals)
    fittings = {checked.id: fitting(checked, project) for checked in evals}
    runnable = [
        checked
        for checked in evals
        if fittings[checked.id].fit == "current" and checked.spec.enabled
        if not checked.spec.draft or is_named(checked, selectors)
    ]
    if options.dry_run:
        report.estimate = estimate_of(runnable, project, options.repeat)
        results = {checked.id: listed(checked, fittings[checked.id]) for checked in runnable}
    else:
        results = evaluate(
            lambda evaluation: evaluation.run(runnable, options.repeat),
            count=len(runnable),
            root=repository.root,
            head=project,
            options=options,
            report=report,
        )
    report.evals = [results.get(e.id) or skipped(e, fittings[e.id]) for e in evals]
    return report if options.dry_run else close(report)
