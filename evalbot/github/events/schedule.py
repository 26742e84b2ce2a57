"""A scheduled or manual run: every eval, past the cache, so that a provider's drift shows."""

from evalbot.github.evaluating import run_everything
from evalbot.github.job import Job
from evalbot.github.publishing import publish


def handle(job: Job) -> int:
    report = run_everything(job)
    publish(job, report)
    return report.exit_code
