"""Commands on the tracking issue. They read the default branch, and edits become a pull request."""

from functools import cached_property

from evalbot.bot.commands.answer import CommentAnswer
from evalbot.bot.commands.target import CommandTarget
from evalbot.bot.committing import commit, move, tip
from evalbot.bot.job import Job
from evalbot.commands.fix import fix
from evalbot.errors import UsageError
from evalbot.repo.edits import Edits
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.results import Report


class OnIssue(CommandTarget):
    def __init__(
        self,
        job: Job,
        repository: Repository,
        answer: CommentAnswer,
        comment_id: int,
        number: int,
        default_branch: str,
    ) -> None:
        super().__init__(job, repository, answer, comment_id)
        self._number, self._default = number, default_branch
        self._branch = f"evalbot/decided/{self.key}"

    @cached_property
    def version(self) -> Version:
        if (sha := tip(self.job, self._default)) is None:
            raise UsageError(f"There is no branch `{self._default}`.")
        return self.repository.commit(sha)

    def rerun(self, selectors: list[str]) -> None:
        self.answer.show(self.replay(selectors, cache=False))

    def fix(self, to_pull_request: bool, may_revert: bool = True) -> None:
        if self.resume():
            return
        # No change is known to have broken them, so every eval counts as new, and none is reverted.
        fixed = self.job.complete(
            fix(self.repository, self.repository.nothing(), self.version, self.options)
        )
        self.answer.show(fixed.report)
        if fixed.edits and to_pull_request:
            self.deliver(fixed.edits, "Fix failing evals")
        elif fixed.edits:
            self.answer.say("`/eval fix --pr` opens a fix as a pull request.")

    def apply(self) -> None:
        self.fix(to_pull_request=True)

    def replay_all(self) -> Report:
        return self.replay([], cache=False)

    def resume(self) -> bool:
        if sha := tip(self.job, self._branch):
            self.repository.resolve(sha)
            subject = self.repository.plumb("log", "-1", "--format=%s", sha)
            self._propose(subject.decode().strip())
        return sha is not None

    def deliver(self, edits: Edits, subject: str) -> None:
        sha = commit(self.job, self.repository, self.version.sha, edits, subject)
        if sha == self.version.sha:
            self.answer.say("There is nothing to commit.")
            return
        move(self.job, self.repository, self._branch, None, sha)
        self._propose(subject)

    def _propose(self, title: str) -> None:
        body = f"Asked for in #{self._number}. It takes effect once this is merged."
        self.open_pull_request(self._branch, self._default, title, body)
