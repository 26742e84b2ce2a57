"""Named sets of evals, which may run on a schedule."""

from datetime import UTC, datetime
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator

from evalbot.spec.base import Name, Spec

# The night's own line in the workflow that `init` writes.
NIGHT_CRON = "17 3 * * *"

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}


class Batch(Spec):
    run: dict[str, Annotated[int, Field(ge=1, le=1000)]] = Field(
        min_length=1, description="Selectors, each with the number of samples to take of its evals."
    )
    schedule: Name | None = Field(
        default=None, description="When the nightly job starts it, as five cron fields."
    )
    timezone: Name = Field(default="UTC", description="The time zone of `schedule`.")
    max_count: int | None = Field(
        default=None, ge=1, description="How often the schedule may start it, in all."
    )

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str | None) -> str | None:
        from cronsim import CronSim, CronSimError

        if schedule is None:
            return None
        fields = _ALIASES.get(schedule, schedule).split()
        try:
            if len(fields) != 5:
                raise CronSimError("it needs five fields")
            CronSim(" ".join(fields), datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f'not a cron line such as "30 8 * * 1-5": {error}') from None
        return " ".join(fields)

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError("must be a time zone such as UTC or Europe/Berlin") from None
        return name

    def is_due(self, since: datetime, now: datetime, times_started: int) -> bool:
        """Whether the schedule came round after `since`. Missed times make one start, not many."""
        from cronsim import CronSim

        if self.schedule is None or (self.max_count and times_started >= self.max_count):
            return False
        coming = next(CronSim(self.schedule, since.astimezone(ZoneInfo(self.timezone))), None)
        return coming is not None and coming <= now
