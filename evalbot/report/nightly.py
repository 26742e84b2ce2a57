"""The tracking issue, and the description of a review pull request."""

import shlex
from dataclasses import dataclass, field
from typing import NamedTuple

from evalbot.engine.gate import of_metrics
from evalbot.records.nights import Counts, NightEntry
from evalbot.report import details
from evalbot.report.grouping import groups
from evalbot.report.markdown import COMMENT_LIMIT, fitted, marker
from evalbot.report.markdown_text import Markdown, code
from evalbot.results import Report, Result
from evalbot.results.decisions import Decision
from evalbot.values import Json, to_json
from evalbot.wording import plural, shorten

REVIEW_MARKER = marker("drafts")
NIGHTS_SHOWN = 7

# Lines of each list, and failures or drafts in full, tried in turn until the text fits.
_SIZES = ((100, 20), (30, 10), (10, 3), (3, 1), (1, 0))
_ARGUMENTS = {"fix": ["--pr"]}


class Offer(Result):
    """A draft on a review branch, with the evidence for it."""

    step: str
    fingerprint: str
    file: str
    # Tells whether someone has edited the file.
    blob: str
    run: str
    source: str
    passes: bool
    killed: int | None
    mutants: int | None
    catches: list[str]


class ShownOffer(NamedTuple):
    offer: Offer
    # Each with its case, if it has one. None once someone has edited the draft.
    checks: list[tuple[str | None, Json]] | None
    is_outdated: bool


class Waiting(NamedTuple):
    """One workflow's drafts, which wait for a review."""

    workflow: str
    where: Markdown


@dataclass
class Standing:
    """How things stand after a night."""

    report: Report
    # Oldest first, and ending with this one.
    nights: list[NightEntry]
    # Each batch's latest result since the night before.
    batches: dict[str, Counts] = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)
    reviews: list[Waiting] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)

    @property
    def findings(self) -> list[str]:
        """Empty if nothing is open."""
        report, totals = self.report, self.nights[-1].totals
        new = sum(result.verdict == "new_failure" for result in report.evals)
        bad_batches = sum(bool(batch.failed or batch.error) for batch in self.batches.values())
        missed = len(list(of_metrics(report)))
        counted = (
            (new, plural(new, "new failure")),
            (totals.failed - new, f"{totals.failed - new:,} still failing"),
            (missed, f"{plural(missed, 'metric')} not met"),
            (report.problems, "invalid files"),
            (totals.error, f"{totals.error:,} not evaluated"),
            (not totals.samples.taken, "nothing was tested"),
            (self.troubles, "the job did not finish its work"),
            (bad_batches, "a batch did not pass"),
            (self.decisions, plural(len(self.decisions), "open decision")),
            (self.reviews, f"{plural(len(self.reviews), 'review')} waiting"),
        )
        return [words for count, words in counted if count]

    @property
    def summary(self) -> str:
        return ", ".join(self.findings) or "nothing is open"


def issue_marker(name: str | None) -> str:
    return marker(f"nightly:{name}" if name else "nightly")


def tracking_issue(standing: Standing, *, name: str | None, link: str | None) -> str:
    report, nights = standing.report, standing.nights[-NIGHTS_SHOWN:]
    failing = [[r for r in group.results if r.blocks] for group in groups(report)]
    new = [[result for result in cases if result.verdict == "new_failure"] for cases in failing]
    unsteady = {}
    for eval_id in nights[-1].evals:
        by_night = [night.evals.get(eval_id) for night in nights]
        if any(counts and (counts.failed or counts.flaky) for counts in by_night):
            unsteady[eval_id] = [_mark(counts) for counts in by_night]
    is_new = {result.key for cases in new for result in cases}
    return _fitted(
        "tracking_issue.md.jinja",
        marker=Markdown(issue_marker(name)),
        standing=standing,
        report=report,
        new=list(filter(None, new)),
        old=[(key, since) for key, since in nights[-1].failing.items() if key not in is_new],
        errors=list(details.errors_by_reason(report).items()),
        nights=nights,
        unsteady=list(unsteady.items()),
        commands=_commands,
        link=link and Markdown(link),
    )


def review_description(workflow: str, offers: list[ShownOffer], *, runs_wait: bool) -> str:
    return _fitted(
        "review.md.jinja",
        marker=Markdown(REVIEW_MARKER),
        workflow=workflow,
        offers=offers,
        runs_wait=runs_wait,
        as_lines=lambda checks: [
            shorten(f"{case}: {to_json(check)}" if case else to_json(check), 300)
            for case, check in checks
        ],
    )


def _commands(decision: Decision) -> Markdown:
    def typed(action: str) -> str:
        words = _ARGUMENTS.get(action, [decision.about])
        if action == "repoint":
            words = [*words, "STEP"]
        return code(shorten(shlex.join(["/eval", action, *words]), 400))

    return Markdown(" or ".join(map(typed, decision.actions)))


def _mark(counts: Counts | None) -> Markdown:
    if counts is None or not counts.samples.taken:
        return Markdown("⚪")
    return Markdown("❌" if counts.failed or counts.ignored else "⚠️" if counts.flaky else "✅")


def _fitted(file: str, **facts: object) -> str:
    return fitted(file, facts, _SIZES, COMMENT_LIMIT)
