"""Evaluates commits, and ends with a report whatever goes wrong."""

import contextlib
import traceback
from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from msgspec.structs import replace

from evalbot.bot.job import Job
from evalbot.bot.shards import merged_shards
from evalbot.commands.check import Fixing, check
from evalbot.engine.gate import close, gaps
from evalbot.errors import EvalbotError, UsageError
from evalbot.privacy.masker import masked_answer
from evalbot.records.masking import masked_report
from evalbot.repo.repository import SETTINGS_FILES, GitError, Repository, git_top
from evalbot.repo.version import Version
from evalbot.results import Report
from evalbot.templates.isolation import isolated_templates

UNTESTED_SETTINGS = "the change to evalbot.yaml is not tested: the base's settings hold here"


class Sides(NamedTuple):
    base: Version
    head: Version
    # Why these are not the versions that the event usually compares.
    warning: str | None = None


def check_change(
    job: Job,
    sides_of: Callable[[Repository], Sides],
    *,
    trusted: bool = True,
    cache: bool = True,
    fixing: Fixing = "unasked",
    dry_run: bool = False,
    blocked_before: Collection[str] = (),
) -> Report:
    options = job.options(trusted=trusted, cache=cache)
    options = replace(options, dry_run=dry_run, blocked_before=blocked_before)

    def work(repository: Repository) -> Report:
        base, head, warning = _fetched(sides_of, repository)
        # In the wrong folder every change would touch nothing, and pass.
        if not (_has_evalbot_files(base) or _has_evalbot_files(head)):
            raise UsageError(
                f"`{repository.directory or './'}` has no settings, workflows or evals; "
                "set `working-directory`, or run `evalbot init`"
            )
        if job.shard_reports:
            return merged_shards(job, head.sha)
        with contextlib.nullcontext() if trusted else isolated_templates():
            report = job.complete(check(repository, base, head, options, fixing))
        report.warnings += [warning] if warning else []
        if not trusted and _settings(base) != _settings(head):
            report.settings_untested = True
            report.warnings.append(UNTESTED_SETTINGS)
        return report

    return reported(job, "check", work)


def touches_nothing(report: Report) -> bool:
    """Whether the change is known to leave every step and eval as it is."""
    is_in_doubt = report.exit_code or report.error or report.settings_untested
    return not (report.steps or report.evidence or report.evals or gaps(report) or is_in_doubt)


def _fetched(sides_of: Callable[[Repository], Sides], repository: Repository) -> Sides:
    try:
        return sides_of(repository)
    except EvalbotError as error:
        remedy = "Check that the job has `contents: read`, and re-run it"
        raise GitError(f"{str(error).rstrip('.')}. {remedy}") from None


def _settings(version: Version) -> dict[str, str]:
    return version.blob_ids(name for name in SETTINGS_FILES if name in version.modes())


def _has_evalbot_files(version: Version) -> bool:
    has_settings = any(map(version.exists, SETTINGS_FILES))
    return has_settings or any(map(version.files, ("workflows", "evals")))


def reported(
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
        job.runner.log(masked_answer(traceback.format_exc()))
        why = f"a bug in evalbot (`{type(error).__name__}`); please report it with the job's log"
        report = close(Report(command=command, error=why))
    return masked_report(report)
