"""A run by hand. Only that of every eval on the default branch counts as a night."""

import contextlib
import shlex

from msgspec.structs import replace

from evalbot import loading
from evalbot.bot.evaluating import reported
from evalbot.bot.forge import Payload, Repo
from evalbot.bot.job import Job
from evalbot.bot.publishing import publish
from evalbot.errors import UsageError
from evalbot.forges.actions.runner import ActionsRunner
from evalbot.repo.repository import Repository
from evalbot.results import Report
from evalbot.values import Json

MOST_REPEATS = 1000


class DispatchEvent(Payload):
    ref: str
    repository: Repo
    inputs: dict[str, Json] | None = None

    def input(self, name: str) -> str:
        value = (self.inputs or {}).get(name)
        return "" if value is None else str(value).strip()


def handle(job: Job, runner: ActionsRunner) -> int:
    # Here, so that the other events start without what only nights need.
    from evalbot.bot.nightly.job import NightlyJob
    from evalbot.bot.nightly.trigger import Trigger
    from evalbot.commands.night import Plan, run_night

    event, trigger = runner.event(DispatchEvent), Trigger.of(job)
    selectors, ref = _selectors(event.input("selector")), event.input("ref")
    options = replace(job.options(), repeat=_repeat(event.input("repeat")))
    default = event.repository.default_branch
    # Gitea passes on a short name as it was given.
    is_on_default = event.ref in (f"refs/heads/{default}", default)
    if is_on_default and ref in ("", default) and not selectors:
        return NightlyJob(job, trigger, options).work()

    def work(repository: Repository) -> Report:
        own = runner.sha or "HEAD"
        sha = _own_commit(repository, ref, own) if ref else own
        project = loading.load_with_problems(repository.commit(sha))
        return job.complete(
            run_night(repository, project, Plan(trigger.deadline, selectors), options)
        ).report

    publish(job, report := reported(job, "run", work))
    return report.exit_code


def _selectors(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise UsageError("In the `selector` input, a quotation mark is not closed.") from None


def _repeat(text: str) -> int | None:
    if text and not (text.isdecimal() and len(text) < 5 and 1 <= int(text) <= MOST_REPEATS):
        raise UsageError(f"The `repeat` input takes a whole number from 1 to {MOST_REPEATS:,}.")
    return int(text) if text else None


def _own_commit(repository: Repository, ref: str, checked_out: str) -> str:
    """GitHub serves a fork's commits too, whose settings must not get this job's secrets."""
    for kind in ("heads", "tags"):
        with contextlib.suppress(UsageError):
            return repository.resolve(f"refs/{kind}/{ref.removeprefix(f'refs/{kind}/')}")
    sha = repository.resolve(ref)
    if repository.merge_base(checked_out, sha) != sha:
        raise UsageError(
            f"`{ref}` is no branch or tag of this repository, nor an earlier commit of the branch "
            "that the job runs on. For a pull request, comment `/eval rerun` there"
        )
    return sha
