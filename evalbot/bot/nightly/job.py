"""A job on the default branch: what it looks up, what it runs, and what it leaves behind.

Nothing that the forge refuses keeps the evals from running, or the rest from being written.
"""

import contextlib
from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from evalbot import loading
from evalbot.bot.evaluating import reported
from evalbot.bot.job import Job
from evalbot.bot.nightly import history
from evalbot.bot.nightly.batches import claim_due
from evalbot.bot.nightly.history import HistoryBranch
from evalbot.bot.nightly.reviews import Reviews
from evalbot.bot.nightly.tracking import keep_issue
from evalbot.bot.nightly.trigger import UNNAMED_LINE, Trigger
from evalbot.bot.publishing import publish, skip
from evalbot.commands.night import Night, Plan, run_night
from evalbot.engine.options import Options
from evalbot.errors import EvalbotError
from evalbot.privacy.masker import masked_answer
from evalbot.records.analysis.sampled import Sampled
from evalbot.records.analysis.trend import means_of
from evalbot.records.nights import NightEntry, counted, counted_by_eval, failing_since
from evalbot.repo.edits import Edits
from evalbot.repo.repository import Repository
from evalbot.report.markdown_text import prose
from evalbot.report.nightly import Standing, Waiting
from evalbot.results import Report
from evalbot.results.decisions import Decision
from evalbot.spec.batches import NIGHT_CRON


class NightlyJob:
    def __init__(self, job: Job, trigger: Trigger, options: Options) -> None:
        self._job, self._occasion = job, trigger
        # Pull requests start from the default branch's replies and footprints.
        self._options = replace(options, refreshes_cache=True)
        self._night = Night(Report(command="run"))
        self._is_night = True
        self._batches: list[str] = []
        # The nights before this one, and the batches that ran alone since the last of them.
        self._nights: list[NightEntry] = []
        self._between: list[NightEntry] = []
        self._reviews: Reviews | None = None
        self._troubles: list[str] = []

    def work(self) -> int:
        job = self._job
        report = self._night.report = reported(job, "run", self._run)
        if not (self._is_night or self._batches or self._troubles):
            return skip(job, "This line of the schedule is a batch's, and no batch is due.")
        nights = [night.point for night in self._nights if night.totals.samples.taken]
        publish(job, report, earlier=nights if self._is_night else ())
        if self._occasion.is_overtaken_by(self._nights) and self._is_night:
            job.runner.annotate("notice", "The history and the issue are left to a newer night.")
        elif self._is_night or self._batches:
            with job.open_repository() as repository:
                self._leave_word(repository)
        if self._troubles and report.gate == "passed":
            job.runner.set_outputs({"gate": "error"})
        return report.exit_code or (3 if self._troubles else 0)

    def _run(self, repository: Repository) -> Report:
        job, trigger = self._job, self._occasion
        project = loading.load_with_problems(repository.commit(job.runner.sha or "HEAD"))
        batches = {} if project.problems else project.settings.batches
        crons = {batch.schedule for batch in batches.values()} - {None, NIGHT_CRON}
        is_in_doubt = bool(crons) and trigger.cron == UNNAMED_LINE
        self._is_night = not (trigger.cron in crons or is_in_doubt)
        with self._trying("The history could not be used, so no batch or draft was started"):
            self._recall(past := history.read(job, repository))
            if is_in_doubt:
                self._is_night = trigger.follows_a_new_night(self._nights)
            if not (self._is_night and trigger.is_overtaken_by(self._nights)):
                self._batches = claim_due(job, repository, batches, trigger)
                if self._is_night and not project.problems:
                    # Drafts that cannot be pushed would be paid for again each night.
                    job.with_retry(job.forge.require_push, repository, str(project.version.sha))
                    self._reviews = Reviews(job, repository, project, past.memory)
        plan = Plan(
            trigger.deadline,
            selectors=() if self._is_night else None,
            batches=self._batches,
            known_failures=self._failing if self._is_night else None,
            wants_draft=self._reviews.wants_draft if self._reviews else None,
        )
        self._night = job.complete(run_night(repository, project, plan, self._options))
        if reviews := self._reviews:
            for workflow in project.workflows:
                with self._trying(f"The drafts for `{workflow}` could not be pushed"):
                    reviews.push(workflow, self._night)
        return self._night.report

    def _leave_word(self, repository: Repository) -> None:
        """Drafts are remembered before they have a pull request, which someone may close."""
        job, night = self._job, self._night

        def record(past: HistoryBranch) -> Edits:
            self._recall(past)
            past.memory.offered |= self._reviews.offered if self._reviews else {}
            past.memory.given_up |= {
                attempt.subject: attempt.fingerprint
                for attempt in night.attempts
                if attempt.was_in_vain
            }
            return past.with_entry(self._entry(), is_night=self._is_night) | past.with_memory()

        with self._trying("The history could not be written"):
            history.update(job, repository, record, f"Record job {self._occasion.job}")
        if not self._is_night or self._occasion.is_overtaken_by(self._nights):
            return
        waiting, entry, error = list(self._waiting()), self._entry(), night.report.error
        standing = Standing(
            night.report,
            nights=[*self._nights, entry],
            batches={k: v for one in (*self._between, entry) for k, v in one.batches.items()},
            decisions=list(self._undecided()),
            reviews=waiting,
            troubles=[*(night.troubles or filter(None, [error])), *self._troubles],
        )
        with self._trying("The tracking issue could not be written"):
            if number := keep_issue(job, standing):
                link = job.forge.url_of(f"issues/{number}")
                job.runner.summarise(f"\n[The tracking issue]({link})\n")

    def _recall(self, past: HistoryBranch) -> None:
        self._nights = [night for night in past.nights if night.job != self._occasion.job]
        self._between = past.batches_after(self._nights[-1] if self._nights else None)

    @property
    def _failing(self) -> dict[str, datetime]:
        return self._nights[-1].failing if self._nights and self._is_night else {}

    def _entry(self) -> NightEntry:
        report, started = self._night.report, self._occasion.started
        costs = report.totals.cost_usd, report.totals.assistant_cost_usd
        sample_cost_usd, sample_seconds = means_of(Sampled(report).samples)
        return NightEntry(
            job=self._occasion.job,
            started=started,
            head=report.head,
            gate=report.gate,
            cost_usd=None if None in costs else sum(filter(None, costs)),
            totals=counted(report.evals),
            evals=counted_by_eval(report.evals),
            batches={
                name: counted([result for result in report.evals if result.key in keys])
                for name, keys in self._night.batches.items()
            },
            failing=failing_since(report.evals, self._failing, started),
            sample_cost_usd=sample_cost_usd,
            sample_seconds=sample_seconds,
        )

    def _waiting(self) -> Iterator[Waiting]:
        job, reviews = self._job, self._reviews
        if reviews is None:
            return
        for workflow in reviews.branches:
            with self._trying(f"The pull request for `{workflow}` could not be written"):
                if proposal := reviews.present(workflow):
                    news = prose(f"`{workflow}` has drafts.")
                    job.runner.summarise(f"\n{news} {proposal.sentence}\n")
                    yield Waiting(workflow, proposal.sentence)

    def _undecided(self) -> Iterator[Decision]:
        errors = {attempt.subject: attempt.told.error for attempt in self._night.attempts}
        for decision in self._night.decisions:
            if decision.kind != "candidate":
                yield decision
            elif not (
                self._reviews
                and self._reviews.has_dealt_with(decision.workflow, str(decision.step))
            ):
                if error := errors.get(decision.about):
                    decision.why += f"; no draft was made, as {error}"
                yield decision

    @contextlib.contextmanager
    def _trying(self, what: str) -> Iterator[None]:
        try:
            yield
        except EvalbotError as error:
            self._troubles.append(trouble := masked_answer(f"{what}. {str(error).rstrip('.')}."))
            self._job.runner.annotate("warning", trouble)
            self._job.runner.summarise(f"\n⚠️ {prose(trouble)}\n\n")
