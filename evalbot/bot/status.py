"""The commit status: pending while evalbot works, and never left so when it stops."""

import contextlib
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal

from evalbot.bot.job import Job
from evalbot.forges.github.refusals import Refused
from evalbot.privacy.masker import without_keys
from evalbot.report.headline import headline
from evalbot.report.text import one_line
from evalbot.results import Report
from evalbot.wording import shorten

if TYPE_CHECKING:
    from github.Repository import Repository

State = Literal["pending", "success", "failure", "error"]

LONGEST_DESCRIPTION = 140

_PERMISSION = "statuses: write"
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

    def conclude(self, report: Report) -> None:
        self.set(_STATE_OF_EXIT[report.exit_code], headline(report).text)

    def set(self, state: State, description: str) -> None:
        # A shard knows only a part of the verdict.
        if self._job.shard:
            return
        try:
            self._job.api.with_retry(_PERMISSION, partial(self._post, state, description))
        except Refused as refused:
            self._job.warn_of(refused, f"The status `{self._context}` could not be set")

    def _set_quietly(self, state: State, description: str) -> None:
        with contextlib.suppress(Refused):
            if not self._job.shard:
                self._job.api.once(_PERMISSION, partial(self._post, state, description))

    def _post(self, state: State, description: str, repository: "Repository") -> None:
        # A description is plain text, and GitHub refuses four-byte characters in it.
        text = re.sub("[`\U00010000-\U0010ffff]", "", one_line(without_keys(description)))
        link = {"target_url": self._job.run_url} if self._job.run_url else {}
        status = repository.get_commit(self._sha).create_status(
            state, description=shorten(text, LONGEST_DESCRIPTION), context=self._context, **link
        )
        if status.creator:
            self._job.api.login = status.creator.login
