"""`list` and `lint`: what the files say, without replaying anything."""

from collections.abc import Sequence
from typing import Literal

from evalbot import loading
from evalbot.engine.summary import listed
from evalbot.plan.fit import fit_of
from evalbot.plan.selectors import pick
from evalbot.plan.warnings import warnings_about, warnings_about_settings
from evalbot.repo.repository import Repository
from evalbot.results import Report


def survey(
    repository: Repository,
    command: Literal["list", "lint"],
    selectors: Sequence[str] = (),
    ref: str | None = None,
) -> Report:
    project = loading.load_with_problems(repository.version(ref))
    report = Report(command=command, head=project.version.sha, directory=repository.directory)
    if project.problems:
        report.problems, report.gate = sorted(set(project.problems)), "error"
        return report
    evals = pick(project, selectors)
    report.evals = [listed(case, fit_of(case, project)) for case in evals]
    report.warnings = warnings_about_settings(project) + warnings_about(
        project, project.workflows, evals
    )
    return report
