"""What a command that is stopped can still show."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from evalbot.engine.gate import close
from evalbot.records.masking import masked_report
from evalbot.results import Report

INTERRUPTED = "the run was interrupted"


class Interrupted(asyncio.CancelledError):
    """Has the masked report of what was finished. It is not stored, so no trend counts it."""

    def __init__(self, report: Report) -> None:
        self.report = report


@asynccontextmanager
async def reporting_when_stopped(so_far: Callable[[], Report | None]) -> AsyncIterator[None]:
    """`so_far` gives None where nothing was finished."""
    try:
        yield
    except asyncio.CancelledError:
        if (report := so_far()) is None:
            raise
        report.error = INTERRUPTED
        raise Interrupted(masked_report(close(report))) from None
