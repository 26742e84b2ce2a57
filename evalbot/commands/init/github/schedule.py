"""The nightly workflow's cron lines for batches."""

import itertools
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evalbot.spec.batches import NIGHT_CRON, Batch

NIGHTLY = "evalbot-nightly.yml"

_NIGHT_LINE = f'    - cron: "{NIGHT_CRON}"\n'
_SHORTEST_GAP = timedelta(minutes=5)


def with_batches(
    workflow: str, batches: Mapping[str, Batch], existing: Path
) -> tuple[str, list[str]]:
    """The workflow with a line for each batch, and what is left for a person to do."""
    kept = existing.read_text("utf-8", "replace") if existing.is_file() else None
    lines, next_steps = [_NIGHT_LINE], []
    for name, batch in batches.items():
        if batch.schedule is None:
            continue
        cron, zone = f"cron: {json.dumps(batch.schedule)}", f"timezone: {batch.timezone}"
        keys = [cron] if batch.timezone == "UTC" else [cron, zone]
        if not _suits_github(batch.schedule):
            next_steps.append(
                f"The batch `{name}` starts only with the night: GitHub's schedules take "
                "no `L`, `#` or weekday 7, and run at most every 5 minutes."
            )
        elif kept is not None and batch.schedule not in kept:
            line = "- {" + ", ".join(keys) + "}"
            next_steps.append(
                f"For the batch `{name}`, add `{line}` to `schedule` in {existing.name}."
            )
        else:
            lines.append("    - " + "\n      ".join(keys) + "\n")
    return workflow.replace(_NIGHT_LINE, "".join(dict.fromkeys(lines))), next_steps


def _suits_github(schedule: str) -> bool:
    from cronsim import CronSim

    if re.search(r"(?i)#|(?<!ju)l", schedule) or "7" in schedule.split()[4]:
        return False
    times = itertools.islice(CronSim(schedule, datetime(2001, 1, 1, tzinfo=UTC)), 61)
    return all(later - earlier >= _SHORTEST_GAP for earlier, later in itertools.pairwise(times))
