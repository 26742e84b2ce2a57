"""When and why a scheduled or manual job runs."""

import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from evalbot.bot.job import Job
from evalbot.errors import UsageError
from evalbot.records.nights import NightEntry
from evalbot.results import new_id
from evalbot.spec.batches import NIGHT_CRON

# A hosted runner ends a job after 360, and the workflow that `init` writes after 60.
DEFAULT_MINUTES = "50"
# Gitea's event does not say which line of the schedule came round.
UNNAMED_LINE = "?"


@dataclass(frozen=True)
class Trigger:
    # The same for each attempt of a job.
    job: str
    started: datetime
    # By `time.monotonic`.
    deadline: float
    # The line of the schedule that came round.
    cron: str | None

    @classmethod
    def of(cls, job: Job, cron: str | None = None) -> Self:
        minutes = job.runner.environ.get("EVALBOT_MINUTES", DEFAULT_MINUTES)
        if not re.fullmatch(r"\d{1,5}(\.\d+)?", minutes) or not float(minutes):
            raise UsageError("EVALBOT_MINUTES takes a number of minutes above 0, such as 50.")
        run = job.runner.run_id or ""
        return cls(
            job=run if run.isdecimal() else new_id("job"),
            started=now(),
            deadline=time.monotonic() + float(minutes) * 60,
            cron=cron and " ".join(cron.split()),
        )

    def follows_a_new_night(self, nights: list[NightEntry]) -> bool:
        """Whether the night's usual time has come round since the last of them began."""
        from cronsim import CronSim

        return not nights or next(CronSim(NIGHT_CRON, nights[-1].started)) <= self.started

    def is_overtaken_by(self, nights: list[NightEntry]) -> bool:
        """An old job can be run again for 30 days, on the commit that it had then."""
        others = [int(night.job) for night in nights if night.job.isdecimal()]
        return self.job.isdecimal() and int(self.job) < max(others, default=0)


def now() -> datetime:
    return datetime.now(UTC)
