"""A line of the schedule came round: the night's, or a batch's own."""

from evalbot.bot.forge import Payload
from evalbot.bot.job import Job
from evalbot.forges.actions.runner import ActionsRunner


class ScheduleEvent(Payload):
    schedule: str | None = None


def handle(job: Job, runner: ActionsRunner) -> int:
    # Here, so that the other events start without what only nights need.
    from evalbot.bot.nightly.job import NightlyJob
    from evalbot.bot.nightly.trigger import UNNAMED_LINE, Trigger

    trigger = Trigger.of(job, runner.event(ScheduleEvent).schedule or UNNAMED_LINE)
    return NightlyJob(job, trigger, job.options()).work()
