"""A line of the schedule came round: the night's, or a batch's own."""

from evalbot.bot.job import Job
from evalbot.forges.actions.payloads import Payload


class ScheduleEvent(Payload):
    schedule: str | None = None


def handle(job: Job) -> int:
    # Here, so that the other events start without what only nights need.
    from evalbot.bot.nightly.job import NightlyJob
    from evalbot.bot.nightly.trigger import Trigger

    trigger = Trigger.of(job, job.event(ScheduleEvent).schedule)
    return NightlyJob(job, trigger, job.options()).work()
