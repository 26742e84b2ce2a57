"""Which batches a job starts."""

from datetime import timedelta

from evalbot.bot.job import Job
from evalbot.bot.nightly.history import HistoryBranch, update
from evalbot.bot.nightly.trigger import Trigger
from evalbot.records.nights import Starts
from evalbot.repo.edits import Edits
from evalbot.repo.repository import Repository
from evalbot.spec.batches import Batch


def claim_due(
    job: Job, repository: Repository, batches: dict[str, Batch], trigger: Trigger
) -> list[str]:
    """Claims the batches that are due, and returns their names.

    A start is counted before it is paid for, so two jobs at once cannot both make it.
    """
    claimed: list[str] = []

    def claim(history: HistoryBranch) -> Edits:
        starts = history.memory.batches
        due = [name for name, batch in batches.items() if _is_due(name, batch, history, trigger)]
        for name in due:
            count = starts[name].count if name in starts else 0
            starts[name] = Starts(count=count + 1, last=trigger.started, job=trigger.job)
        # Also those of this job's earlier attempt.
        claimed[:] = [n for n in batches if n in starts and starts[n].job == trigger.job]
        return history.with_memory() if due else {}

    if any(batch.schedule for batch in batches.values()):
        update(job, repository, claim, "Start the batches that are due")
    return claimed


def _is_due(name: str, batch: Batch, history: HistoryBranch, trigger: Trigger) -> bool:
    now = trigger.started
    if starts := history.memory.batches.get(name):
        return starts.job != trigger.job and batch.is_due(starts.last, now, starts.count)
    if batch.schedule and batch.schedule == trigger.cron:
        return True
    looked = [night.started for night in history.nights[-1:]]
    return batch.is_due(min([now - timedelta(days=1), *looked]), now, 0)
