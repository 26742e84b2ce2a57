"""Commands on a pull request. They read its merge with the base, and commit on its head."""

from functools import cached_property, partial

from evalbot.bot import comment
from evalbot.bot.commands.answer import CommentAnswer
from evalbot.bot.commands.parsing import Command
from evalbot.bot.commands.target import CommandTarget
from evalbot.bot.committing import BranchMoved, commit, move, tip
from evalbot.bot.evaluating import UNTESTED_SETTINGS, Sides
from evalbot.bot.forge import Thread
from evalbot.bot.job import Job
from evalbot.bot.pull_check import base_of, check_pull, fix_on_head, merged_sides
from evalbot.bot.shown import Shown, ShownFix, shown_in
from evalbot.bot.standing import failed_against
from evalbot.commands.check import Fixing, check
from evalbot.errors import Unavailable, UsageError
from evalbot.fixes.line_edits import whole_files
from evalbot.repo.edits import Edits
from evalbot.repo.merging import carried
from evalbot.repo.patched import Patched
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.report import fixes
from evalbot.report.headline import headline
from evalbot.report.markdown import marker
from evalbot.report.markdown_text import Markdown
from evalbot.results import Report


class OnPull(CommandTarget):
    def __init__(
        self, job: Job, repository: Repository, answer: CommentAnswer, comment_id: int, number: int
    ) -> None:
        super().__init__(job, repository, answer, comment_id)
        self.pull = job.with_retry(job.forge.pull, number)
        self.head = self.pull.head.sha
        self._trailer = f"Evalbot-Comment: {self.key}."

    def admit(self, command: Command) -> None:
        """Before anything of the pull request's is read."""
        if self.pull.state != "open":
            raise UsageError("This pull request is closed.")
        if not self.pull.is_trusted and (
            command.name not in ("rerun", "fix") or command.to_pull_request
        ):
            raise UsageError(
                "For a fork or Dependabot evalbot commits nothing, and takes only `rerun` and "
                "`fix`. In a checkout, `evalbot fix --apply`, `evalbot update` and "
                "`evalbot decide` make the edits."
            )
        if command.sha and not self.head.startswith(command.sha) and not self._has_committed():
            raise UsageError(
                f"`{command.sha}` is not the head of this pull request, so nothing was run. "
                "Review what has been pushed since, and name the head."
            )
        # Someone who prepares two commits can make them start alike.
        if not self.pull.is_trusted and command.sha != self.head:
            raise UsageError(
                "This would run a change from outside with the repository's keys, so name the "
                f"whole SHA that you reviewed. The head is `{self.head}`."
            )

    @property
    def version(self) -> Version:
        return self._sides.head

    @property
    def base(self) -> Version:
        return self._sides.base

    def rerun(self, selectors: list[str]) -> None:
        shown = self._shown
        if selectors and self.pull.is_trusted and shown and shown.head == self.head:
            self.answer.show(part := self.replay(selectors, cache=False))
            if part.gate == "error" or (part.gate == "passed") == shown.passed:
                self.answer.say("The status stays as it is.")
                return
        if selectors:
            self.answer.say("Only the whole check can change the status, so all of it ran.")
        self._check(cache=False)

    def fix(self, to_pull_request: bool, may_revert: bool) -> None:
        branch = f"evalbot/fix/{self.pull.number}-{self.head[:7]}"
        if not may_revert:
            branch += "-kept"
        if self.job.name:
            branch += f"-{self.key.partition('-')[2]}"
        title = f"Fix the evals that #{self.pull.number} breaks"
        if not (to_pull_request and tip(self.job, branch)):
            report = self._check(fixing="asked for" if may_revert else "no revert")
            self.answer.say(*(f"{fixes.title(fix)}." for fix in report.fixes))
            self.answer.say(*fixes.remarks(report))
            if not (report.fixes or fixes.remarks(report)):
                self.answer.say("No failure blocks the merge, so there is nothing to fix.")
            if report.fixes and not to_pull_request:
                self.answer.say("evalbot's comment above shows it, and how to take it.")
            if not (to_pull_request and report.fixes):
                return
            edits = fix_on_head(self.repository, report, self.head)
            sha = commit(self.job, self.repository, self.head, edits, title)
            move(self.job, self.repository, branch, None, sha)
        body = f"The fix that `/eval fix --pr` proved on #{self.pull.number}, to keep working on."
        self.open_pull_request(branch, self.pull.head.ref, title, body)

    def apply(self) -> None:
        if self.resume():
            return
        if not (self._shown and self._shown.fix):
            raise UsageError("No fix is on offer for this commit. `/eval fix` looks for one.")
        if not self.job.with_retry(self.job.forge.has_seal, self.head, str(self._shown.seal)):
            raise UsageError(
                "No status of this commit vouches for the fix in the comment, which may have been "
                "edited. `/eval fix` looks for one again."
            )
        edits = whole_files(self.repository.commit(self.head), self._shown.fix.edits)
        if self._shown.base != self._sides.base.sha:
            self._prove_again(edits, self._shown.fix)
        self._commit(edits, "Apply evalbot's fix")

    def replay_all(self) -> Report:
        return self.job.complete(
            check(self.repository, self._sides.base, self.version, self.options, "off")
        )

    def resume(self) -> bool:
        if self._has_committed():
            self.answer.say("The commit is on the branch.")
            self._check()
            return True
        if self._shown and self._shown.head != self.head:
            raise UsageError(
                f"The branch has moved since `{self._shown.head[:7]}` was checked, so nothing was "
                "committed. Wait for the new check, or type `/eval rerun`, and then ask again."
            )
        return False

    def deliver(self, edits: Edits, subject: str) -> None:
        head = self.repository.commit(self.head)
        self._commit(carried(self.repository, edits, self.version, head), subject)

    def _commit(self, edits: Edits, subject: str) -> None:
        old = self.head
        new = commit(self.job, self.repository, old, edits, f"{subject}\n\n{self._trailer}\n")
        try:
            move(self.job, self.repository, self.pull.head.ref, old, new)
        except BranchMoved as moved:
            raise UsageError(f"{moved} Ask again once the new commit is checked.") from None
        self.answer.say(f"Committed `{new[:7]}`." if new != old else "There is nothing to commit.")
        self.head = self.pull.head.sha = new
        self._check(former_head=old)
        if new != old and self.job.forge.is_the_jobs_own():
            self.answer.say(Markdown(self.job.forge.held_back))

    def _prove_again(self, edits: Edits, fix: ShownFix) -> None:
        head = self.repository.commit(self.head)
        mended = Patched(self.version, carried(self.repository, edits, head, self.version))
        report = self.job.complete(
            check(self.repository, self._sides.base, mended, self.options, "off")
        )
        failing = {r.key for r in report.evals if r.blocks and r.outcome == "failed"}
        moved = "The base branch has moved, and the fix"
        if report.problems or failing.difference(fix.leaves):
            raise UsageError(f"{moved} no longer holds. `/eval fix` looks for another.")
        if report.totals.error:
            raise Unavailable(f"{moved} could not be proven again. {headline(report).text}.")

    def _check(
        self, *, cache: bool = True, fixing: Fixing = "unasked", former_head: str | None = None
    ) -> Report:
        if former_head is None:
            self._require_no_failure_of_the_merge()
        report = check_pull(
            self.job,
            self.pull,
            partial(merged_sides, self._base, self.head),
            commanded=True,
            # This job's cache is the default branch's, which nothing from outside may fill.
            cache=cache and self.pull.is_trusted,
            fixing=fixing,
            former_head=former_head,
        )
        self.answer.tell_verdict(report, self.head)
        if report.settings_untested:
            self.answer.say(f"Note that {UNTESTED_SETTINGS}.")
        return report

    def _require_no_failure_of_the_merge(self) -> None:
        """Without a merge, a check would pass what breaks only together with the base branch."""
        failed = failed_against(self.job, self.pull)
        if failed and self._sides.warning and self._sides.base.sha != failed:
            raise UsageError(
                f"This commit failed when merged with `{failed[:7]}`, and cannot be merged here: "
                "it has a conflict, or git is older than 2.38. Merge the base branch into it."
            )

    def _has_committed(self) -> bool:
        if not self.pull.is_trusted:
            return False
        commits = f"{self.repository.merge_base(self._base, self.head)}..{self.head}"
        return bool(self.repository.plumb("rev-list", "-F", f"--grep={self._trailer}", commits))

    @cached_property
    def _base(self) -> str:
        return base_of(self.job, self.pull)

    @cached_property
    def _sides(self) -> Sides:
        return merged_sides(self._base, self.head, self.repository)

    @cached_property
    def _shown(self) -> Shown | None:
        return shown_in(comment.read(self.job, Thread(self.pull.number), marker(self.job.name)))
