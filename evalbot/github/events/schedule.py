"""A line of the schedule came round: the night's, or a batch's own."""

from evalbot.github.job import Job
from evalbot.github.payloads import Payload


class ScheduleEvent(Payload):
    schedule: str | None = None


def handle(job: Job) -> int:
    # Here, so that the other events start without what only nights need.
    from evalbot.github.nightly.occasion import Occasion
    from evalbot.github.nightly.shift import Shift

    occasion = Occasion.of(job, job.event(ScheduleEvent).schedule)
    return Shift(job, occasion, job.options()).work()
