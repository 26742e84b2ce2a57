"""What a command acts on, and where its edits go."""

from abc import ABC, abstractmethod
from functools import partial

from evalbot import loading
from evalbot.bot.commands.answer import CommentAnswer
from evalbot.bot.job import Job
from evalbot.bot.proposing import propose
from evalbot.bot.pull_check import base_of, check_pull, merged_sides
from evalbot.commands.run import run
from evalbot.commands.targets import Targets
from evalbot.engine.options import Options
from evalbot.repo.edits import Edits
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.results import Report
from evalbot.spec.project import Project


class CommandTarget(ABC):
    def __init__(
        self, job: Job, repository: Repository, answer: CommentAnswer, comment_id: int
    ) -> None:
        self.job, self.repository, self.answer = job, repository, answer
        # Tells this comment's commit or branch from any other.
        self.key = f"{comment_id}-{job.name.replace('.', '-')}" if job.name else str(comment_id)

    @property
    @abstractmethod
    def version(self) -> Version:
        """The files that commands read."""

    @property
    def base(self) -> Version | None:
        """What `version` is a change to, if it is one."""
        return None

    @abstractmethod
    def rerun(self, selectors: list[str]) -> None: ...

    @abstractmethod
    def fix(self, to_pull_request: bool, may_revert: bool) -> None: ...

    @abstractmethod
    def apply(self) -> None: ...

    @abstractmethod
    def replay_all(self) -> Report:
        """For a decision about a failure that is not named by its eval."""

    @abstractmethod
    def resume(self) -> bool:
        """Finishes for a job that was killed after its commit. Refuses if there can be none."""

    @abstractmethod
    def deliver(self, edits: Edits, subject: str) -> None:
        """Commits edits to `version`, and checks the result."""

    @property
    def options(self) -> Options:
        return self.job.options()

    @property
    def project(self) -> Project:
        return loading.load(self.version)

    def replay(self, selectors: list[str], *, cache: bool = True) -> Report:
        return self.job.complete(
            run(
                self.repository, Targets(selectors), self.version.sha, self.job.options(cache=cache)
            )
        )

    def open_pull_request(self, branch: str, base: str, title: str, body: str) -> None:
        """And checks it, since no job starts by itself for what a job's own token opens."""
        proposal = propose(self.job, branch, base, title, body)
        self.answer.say(proposal.sentence)
        if proposal.number:
            pull = self.job.with_retry(self.job.forge.pull, proposal.number)
            sides = partial(merged_sides, base_of(self.job, pull), pull.head.sha)
            report = check_pull(self.job, pull, sides, commanded=True)
            self.answer.tell_verdict(report, pull.head.sha)
