"""The end of a run, which may be a fork's or Dependabot's, whose job could not write."""

from evalbot.bot.forge import Source
from evalbot.bot.fork_check import report_for_fork
from evalbot.bot.job import Job
from evalbot.bot.publishing import skip
from evalbot.forges.actions.payloads import WorkflowRunEvent
from evalbot.forges.actions.runner import ActionsRunner


def handle(job: Job, runner: ActionsRunner) -> int:
    event = runner.event(WorkflowRunEvent)
    run, pulls, source = event.workflow_run, [], None
    if run.head_repository and run.head_branch:
        source = Source(run.head_repository.full_name, run.head_branch)
    # An edit of the title starts a run whose job is skipped.
    if (event.action, run.event) == ("completed", "pull_request") and run.conclusion != "skipped":
        # The payload names no pull request for a fork, and the artifact could name any.
        pulls = job.with_retry(job.forge.pulls_at, run.head_sha, source)
    if untrusted := [pull for pull in pulls if not pull.is_trusted]:
        return report_for_fork(job, run.id, untrusted, event.repository.default_branch)
    return skip(job, "The run is not for the head of a fork's or Dependabot's pull request.")
