"""A progress bar on standard error, where that is a terminal."""

import sys

from evalbot.engine.options import Progress


def progress_for_stderr() -> Progress:
    return _Bar() if sys.stderr.isatty() else Progress()


class _Bar(Progress):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.TextColumn("Replaying"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True, markup=False, emoji=False),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("")

    def start(self, total: int) -> None:
        self._bar.reset(self._task, total=total)
        self._bar.start()

    def advance(self) -> None:
        self._bar.advance(self._task)

    def stop(self) -> None:
        self._bar.stop()
