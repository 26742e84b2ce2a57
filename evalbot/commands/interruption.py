"""What a command that is stopped can still show."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from evalbot.engine.gate import close
from evalbot.records.masking import masked_report
from evalbot.results import INTERRUPTED, Report


class Interrupted(asyncio.CancelledError):
    """Has the masked report of what was finished. It is not stored, so no trend counts it."""

    def __init__(self, report: Report) -> None:
        self.report = report


@asynccontextmanager
async def reporting_when_stopped(so_far: Callable[[], Report]) -> AsyncIterator[None]:
    try:
        yield
    except asyncio.CancelledError:
        report = so_far()
        # One that already has its verdict of failure loses only what would have followed.
        if report.gate == "failed":
            report.warnings.append(INTERRUPTED)
        else:
            report.error = INTERRUPTED
        raise Interrupted(masked_report(close(report))) from None
