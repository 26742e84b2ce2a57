"""One run of the bot: its folder, its forge and its runner, and what the action was given."""

import re
import tempfile
import time
from collections.abc import Callable, Coroutine
from functools import cached_property
from pathlib import Path
from typing import Any, ParamSpec, Protocol, TypeVar

from evalbot.bot.forge import Forge, Refused
from evalbot.bot.runner import Runner
from evalbot.engine.options import Options
from evalbot.errors import UsageError
from evalbot.plan.shards import parse_shard
from evalbot.repo.repository import Repository

T = TypeVar("T")
P = ParamSpec("P")

_READ_ONLY = (
    "A fork's pull request gets a read-only token, so that is left to the "
    "`workflow_run` job which `evalbot init` writes."
)


class Completer(Protocol):
    """Runs a use case to its end. The event loop and the signals are the command line's."""

    def __call__(self, work: Coroutine[Any, Any, T], /) -> T: ...


class Job:
    def __init__(self, root: Path, forge: Forge, runner: Runner, complete: Completer) -> None:
        self.root, self.forge, self.runner, self.complete = root, forge, runner, complete
        # Set for a fork's pull request, whose token no permission can make writable.
        self.is_read_only = False
        # Tells apart the comments and statuses of several evalbot folders in one repository.
        self.name = runner.environ.get("EVALBOT_NAME")
        if self.name and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_./-]{0,59}", self.name):
            raise UsageError(
                "The `name` input (EVALBOT_NAME) takes up to 60 letters, digits and `_./-`, "
                "and starts with a letter or digit."
            )
        self.shard = _shard(runner.environ.get("EVALBOT_SHARD"))
        # The folder with every shard's report, in the job that merges them.
        self.shard_reports = runner.environ.get("EVALBOT_MERGE")
        if self.shard and self.shard_reports:
            raise UsageError("A job takes `shard` or `merge`, not both.")
        # What could not be written, each with its remedy.
        self.refusals: list[str] = []
        self.has_retried = False

    def with_retry(self, work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        """A write that got a 502 may have landed, so `work` has to be safe to do again."""
        try:
            return work(*arguments, **options)
        except Refused as refused:
            if refused.wait is None:
                raise
            self.has_retried = True
            time.sleep(refused.wait)
        return work(*arguments, **options)

    @cached_property
    def scratch(self) -> Path:
        """A folder of this step's own, outside the checkout."""
        return Path(tempfile.mkdtemp(prefix="evalbot-", dir=self.runner.temp))

    @cached_property
    def cache(self) -> Path:
        """Never in the checkout, where a pull request could commit replies of its own making."""
        if folder := self.runner.environ.get("EVALBOT_CACHE_DIR"):
            return Path(folder)
        return Path(self.runner.temp or self.scratch) / "evalbot-cache"

    def upload(self, kind: str, file: str, text: str) -> None:
        """Has the action upload a file, in the artifact named for `kind`."""
        (path := self.scratch / file).write_text(text, "utf-8")
        self.runner.set_outputs({"artifact-name": self.artifact_name(kind), "artifact": path})

    def artifact_name(self, kind: str) -> str:
        """It may hold no slash."""
        return f"evalbot-{(self.name or '').replace('/', '+')}--{kind}"

    def open_repository(self) -> Repository:
        return self.runner.open_repository(self.root)

    def options(self, *, trusted: bool = True, cache: bool = True) -> Options:
        environ = {**self.runner.environ, "EVALBOT_CACHE_DIR": str(self.cache)}
        return Options(
            trusted=trusted, cache=cache, shard=self.shard, keeps_ledger=False, environ=environ
        )

    def warn_of(self, refused: Refused, what: str) -> None:
        why = _READ_ONLY if refused.is_forbidden and self.is_read_only else refused
        self.refusals.append(f"{what}. {why}")
        self.runner.annotate("warning", f"{what}. {why} The report is in the job summary.")


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    try:
        return parse_shard(text)
    except UsageError:
        raise UsageError("The `shard` input (EVALBOT_SHARD) takes I/N, from 1/N to N/N.") from None
