"""Review pull requests: one for each workflow, with the drafts that merging accepts."""

import contextlib
from collections.abc import Iterator

from evalbot.bot.committing import BranchMoved, commit, move
from evalbot.bot.job import Job
from evalbot.bot.nightly.review_branch import (
    PREFIX,
    OfferLedger,
    ReviewBranch,
    branch_of,
    clear_away,
    survey,
)
from evalbot.bot.proposing import ProposedPull, propose
from evalbot.commands.night import Attempt, Night
from evalbot.decisions import fingerprints
from evalbot.documents.document import Document
from evalbot.drafts.filing import content_of, free_id
from evalbot.privacy.masker import without_keys
from evalbot.records.nights import NightlyState
from evalbot.repo.edits import Edits
from evalbot.repo.patched import Patched
from evalbot.repo.repository import Repository
from evalbot.report.nightly import REVIEW_MARKER, Offer, ShownOffer, review_description
from evalbot.spec.decisions import step_subject
from evalbot.spec.project import Project


class Reviews:
    def __init__(
        self, job: Job, repository: Repository, project: Project, memory: NightlyState
    ) -> None:
        self._job, self._repository, self._project = job, repository, project
        self._given_up = memory.given_up
        # By `workflow:step`, the fingerprint that its latest drafts were made for.
        self.offered = dict(memory.offered)
        # By workflow.
        self.branches: dict[str, ReviewBranch] = {}
        names = job.with_retry(job.forge.branches, PREFIX)
        for workflow in project.workflows:
            if branch_of(job, workflow) in names:
                self._survey(workflow)

    def wants_draft(self, workflow: str, step: str, fingerprint: str) -> bool:
        subject, branch = step_subject(workflow, step), self.branches.get(workflow)
        was_tried = fingerprint in (self.offered.get(subject), self._given_up.get(subject))
        return not (was_tried or (branch and branch.is_taken_over(step)))

    def has_dealt_with(self, workflow: str, step: str) -> bool:
        """Whether its drafts are under review, or were discarded and it has not changed since."""
        branch = self.branches.get(workflow)
        if branch and any(offer.step == step for offer in branch.offers):
            return True
        return self.offered.get(step_subject(workflow, step)) == self._fingerprint(workflow, step)

    def push(self, workflow: str, night: Night) -> None:
        """The branch is looked at afresh, since people may have acted while the evals ran."""
        attempts = [a for a in night.attempts if a.drafts and a.told.workflow == workflow]
        if not attempts and workflow not in self.branches:
            return
        with contextlib.suppress(BranchMoved):
            self._add(workflow, attempts, night)
            return
        self._add(workflow, attempts, night)

    def present(self, workflow: str) -> ProposedPull | None:
        """Opens the pull request of a live branch, or brings its description up to date."""
        job, branch = self._job, self.branches.get(workflow)
        if not (branch and branch.offers):
            return None
        shown, runs_wait = list(self._shown(workflow, branch)), job.forge.is_the_jobs_own()
        body = without_keys(review_description(workflow, shown, runs_wait=runs_wait))
        if pull := branch.open_pull:
            if pull.body != body and (pull.body or REVIEW_MARKER).startswith(REVIEW_MARKER):
                job.with_retry(job.forge.edit_pull, pull.number, body)
            return ProposedPull(pull.number, pull.html_url)
        if self._project.settings.is_automatic(workflow):
            # A schedule's payload does not name it.
            base = job.with_retry(job.forge.default_branch)
            return propose(job, branch.name, base, _title(branch), body)
        return None

    def _add(self, workflow: str, attempts: list[Attempt], night: Night) -> None:
        job, branch = self._job, self._survey(workflow)
        wanted = [a for a in attempts if self.wants_draft(workflow, a.told.step, a.fingerprint)]
        if not wanted:
            return
        offers, edits = self._filed(branch, wanted, night)
        ledger = OfferLedger(after=branch.closed_number, offers=offers)
        old = branch.sha if branch.is_live else None
        message = f"{_title(branch)}\n\n{ledger.trailer}\n"
        new = commit(job, self._repository, old or self._project.version.sha, edits, message)
        if branch.sha and not branch.is_live:
            clear_away(job, self._repository, branch)
        move(job, self._repository, branch.name, old, new)
        self._survey(workflow)

    def _filed(
        self, branch: ReviewBranch, attempts: list[Attempt], night: Night
    ) -> tuple[list[Offer], Edits]:
        """New drafts take the place of those that were made before their step changed."""
        steps, version = {attempt.told.step for attempt in attempts}, self._project.version
        offers = [offer for offer in branch.offers if offer.step not in steps]
        edits: Edits = {offer.file: None for offer in branch.offers if offer.step in steps}
        on_branch = branch.version.files("evals") if branch.version and branch.is_live else []
        taken = {*on_branch, *(o.file for o in offers)} - edits.keys() | {*version.files("evals")}
        sources = {run.id: run.source for run in night.runs}
        for attempt in attempts:
            for draft in attempt.drafts:
                taken.add(file := f"evals/{free_id(draft, taken)}.yaml")
                edits[file] = content_of(draft, flagged=False)
                offer = Offer(
                    step=draft.step,
                    fingerprint=attempt.fingerprint,
                    file=file,
                    blob=Patched(version, edits).blob_ids([file])[file],
                    run=draft.run_id,
                    source=sources.get(draft.run_id, "a rule that no eval would miss"),
                    passes=draft.passes,
                    killed=draft.killed,
                    mutants=draft.mutants,
                    catches=draft.catches,
                )
                offers.append(offer)
        return offers, edits

    def _shown(self, workflow: str, branch: ReviewBranch) -> Iterator[ShownOffer]:
        for offer in filter(branch.holds, branch.offers):
            checks = None
            if branch.version and branch.is_untouched(offer):
                spec = Document(offer.file, branch.version.text(offer.file)).parse()[0]
                checks = [
                    (part.get("case_id"), check)
                    for part in (spec, *spec.get("cases", ()))
                    for check in part.get("expect", ())
                ]
            is_outdated = offer.fingerprint != self._fingerprint(workflow, offer.step)
            yield ShownOffer(offer, checks, is_outdated)

    def _survey(self, workflow: str) -> ReviewBranch:
        name, base = branch_of(self._job, workflow), str(self._project.version.sha)
        branch = self.branches[workflow] = survey(self._job, self._repository, name, base)
        for offer in branch.ledger.offers:
            self.offered[step_subject(workflow, offer.step)] = offer.fingerprint
        return branch

    def _fingerprint(self, workflow: str, step: str) -> str | None:
        is_there = step in self._project.workflows[workflow].steps
        return fingerprints.of_step(workflow, step, self._project) if is_there else None


def _title(branch: ReviewBranch) -> str:
    return f"Add drafted evals for {branch.name.removeprefix(PREFIX)}"
