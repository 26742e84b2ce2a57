"""The commit status: pending while evalbot works, and never left so when it stops."""

import contextlib
from collections.abc import Iterator

from evalbot.bot.forge import Refused, State, Status
from evalbot.bot.job import Job
from evalbot.privacy.masker import without_keys
from evalbot.report.headline import headline
from evalbot.report.text import one_line
from evalbot.results import Report

_STATE_OF_EXIT: dict[int, State] = {0: "success", 1: "failure", 2: "failure", 3: "error"}


class CommitStatus:
    def __init__(self, job: Job, sha: str, *, suffix: str = "") -> None:
        self._job, self._sha = job, sha
        self._context = f"evalbot/{job.name}{suffix}" if job.name else f"evalbot{suffix}"

    @contextlib.contextmanager
    def pending(self) -> Iterator[None]:
        """From here on, an earlier run's green no longer stands."""
        try:
            self._set_quietly("pending", "Replaying the evals that this change touches")
            yield
        except (KeyboardInterrupt, SystemExit):
            self._set_quietly("error", "Not tested: the job was cancelled; re-run it")
            raise
        except Exception:
            self._set_quietly("error", "Not tested: evalbot stopped; see the job's log")
            raise

    def conclude(self, report: Report, seal: str | None = None) -> None:
        self.set(_STATE_OF_EXIT[report.exit_code], headline(report).text, seal)

    def set(self, state: State, description: str, seal: str | None = None) -> None:
        # A shard knows only a part of the verdict.
        if self._job.shard:
            return
        try:
            self._job.with_retry(self._post, state, description, seal)
        except Refused as refused:
            self._job.warn_of(refused, f"The status `{self._context}` could not be set")

    def _set_quietly(self, state: State, description: str) -> None:
        with contextlib.suppress(Refused):
            if not self._job.shard:
                self._post(state, description)

    def _post(self, state: State, description: str, seal: str | None = None) -> None:
        text, link = one_line(without_keys(description)), self._job.runner.run_url
        self._job.forge.set_status(self._sha, Status(self._context, state, text, link, seal))
