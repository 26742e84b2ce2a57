"""Evaluates commits, and ends with a report whatever goes wrong."""

import traceback
from collections.abc import Callable
from typing import Literal, NamedTuple

from evalbot.app.check import check
from evalbot.app.closing import close
from evalbot.app.run import run
from evalbot.errors import EvalbotError, UsageError
from evalbot.github.job import Job
from evalbot.repo.repository import SETTINGS_FILES, GitError, Repository, git_top
from evalbot.repo.version import Version
from evalbot.results import Report


class Sides(NamedTuple):
    base: Version
    head: Version
    # Why these are not the versions that the event usually compares.
    warning: str | None = None


def check_change(
    job: Job, sides_of: Callable[[Repository], Sides], *, trusted: bool = True
) -> Report:
    def work(repository: Repository) -> Report:
        base, head, warning = _fetched(sides_of, repository)
        # In the wrong folder every change would touch nothing, and pass.
        if not (_has_evalbot_files(base) or _has_evalbot_files(head)):
            raise UsageError(
                f"`{repository.directory or './'}` has no settings, workflows or evals; "
                "set `working-directory`, or run `evalbot init`"
            )
        report = check(repository, base, head, job.options(trusted=trusted))
        report.warnings += [warning] if warning else []
        return report

    return _reported(job, "check", work)


def run_everything(job: Job) -> Report:
    return _reported(
        job, "run", lambda repo: run(repo, [], job.sha or "HEAD", job.options(cache=False))
    )


def _fetched(sides_of: Callable[[Repository], Sides], repository: Repository) -> Sides:
    try:
        return sides_of(repository)
    except EvalbotError as error:
        remedy = "Check that the job has `contents: read`, and re-run it"
        raise GitError(f"{str(error).rstrip('.')}. {remedy}") from None


def _has_evalbot_files(version: Version) -> bool:
    has_settings = any(map(version.exists, SETTINGS_FILES))
    return has_settings or any(map(version.files, ("workflows", "evals")))


def _reported(
    job: Job, command: Literal["check", "run"], work: Callable[[Repository], Report]
) -> Report:
    try:
        if git_top(job.root.resolve()) is None:
            raise UsageError("there is no git repository here; run `actions/checkout` first")
        with job.open_repository() as repository:
            report = work(repository)
    except EvalbotError as error:
        report = close(Report(command=command, error=str(error)))
    except Exception as error:
        job.runner.log(traceback.format_exc())
        why = f"a bug in evalbot (`{type(error).__name__}`); please report it with the job's log"
        report = close(Report(command=command, error=why))
    # Before any rendering, which might cut the token short and so hide it from the redactor.
    fields = report.model_dump()
    redacted = job.runner.redactor.value(fields)
    return report if redacted == fields else Report.model_validate(redacted)
