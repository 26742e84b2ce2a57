"""The status and the comment for a fork or Dependabot, whose own job could not write.

Nothing is replayed here.
"""

from functools import partial

from evalbot.bot import comment
from evalbot.bot.artifact import BadArtifact, fetch_report
from evalbot.bot.evaluating import check_change, touches_nothing
from evalbot.bot.forge import PullRequest, Refused
from evalbot.bot.hints import typed
from evalbot.bot.job import Job
from evalbot.bot.missing_keys import waiting_for_rerun
from evalbot.bot.publishing import skip
from evalbot.bot.pull_check import base_of, merged_sides
from evalbot.bot.shown import Shown
from evalbot.bot.standing import blocked_before
from evalbot.bot.status import CommitStatus
from evalbot.report import markdown
from evalbot.report.markdown_text import code, prose
from evalbot.results import Report

# The rest of a comment is left for what stands around the report.
_ROOM = 60_000


def report_for_fork(
    job: Job, run: int, pulls: list[PullRequest], default_branch: str | None
) -> int:
    """`pulls` share their head, and `run` is the one that checked it."""
    head = pulls[0].head.sha
    plans = [_plan(job, pull) for pull in pulls]
    # One commit has one status, so it has to hold for each of its pull requests. It also outlasts
    # a change of base, whose job a fork can leave out, so only the default branch gets a green.
    is_for_default = all(pull.base.ref == default_branch for pull in pulls)
    is_empty = is_for_default and all(map(touches_nothing, plans))
    bodies = [_body(job, run, *both, is_empty) for both in zip(pulls, plans, strict=True)]
    status = CommitStatus(job, head)
    # Asked last, since a command may be checking the same commit.
    if any(_is_checked(job, pull) for pull in pulls):
        return skip(job, "A job that may write has checked this commit already.")
    if is_empty:
        status.conclude(plans[0])
    else:
        status.set("pending", f"Not checked yet. {waiting_for_rerun(pulls[0])}")
    for pull, body in zip(pulls, bodies, strict=True):
        comment.keep_comment(job, pull.number, {head}, body, only_edit=is_empty)
    job.runner.summarise(bodies[0])
    job.runner.set_outputs({"gate": "passed" if is_empty else "skipped"})
    return 3 if job.refusals else 0


def _is_checked(job: Job, pull: PullRequest) -> bool:
    shown = comment.shown_for(job, pull.number, pull.head.sha)
    return any(not one.advisory and one.into in (None, pull.base.ref) for one in shown)


def _plan(job: Job, pull: PullRequest) -> Report:
    sides = partial(merged_sides, base_of(job, pull), pull.head.sha)
    plan = check_change(job, sides, trusted=False, cache=False, dry_run=True)
    plan.estimate = None
    return plan


def _body(job: Job, run: int, pull: PullRequest, plan: Report, is_empty: bool) -> str:
    head = pull.head.sha
    hidden = Shown(
        head=head, passed=is_empty, advisory=True, blocked=blocked_before(job, pull)
    ).line
    if is_empty:
        return markdown.comment(plan, head=head, name=job.name, link=job.runner.run_url) + hidden
    name = f"{code(job.name)}: " if job.name else ""
    paragraphs = [
        f"{markdown.marker(job.name)}\n### ⏳ {name}Not checked yet: waiting for a maintainer",
        f"Review the commits, then comment {typed('rerun', head)} to check them with this "
        "repository's keys and settings.",
        *([prose(f"What it touches is not known: {plan.error}")] if plan.error else []),
        _advisory(job, run, head, plan.directory),
    ]
    return "\n\n".join(paragraphs) + "\n" + hidden


def _advisory(job: Job, run: int, head: str, directory: str) -> str:
    try:
        report = fetch_report(job, run, head, directory)
        rendered = _rendered(report, head)
    except (BadArtifact, Refused) as error:
        why = f"The report of the pull request's own job is not shown: {str(error).rstrip('.')}."
        job.runner.annotate("warning", why)
        return prose(why)
    summary = "Advisory: what the pull request's own job reported, which its author can forge"
    return f"<details open><summary>{summary}</summary>\n\n{rendered}\n</details>"


def _rendered(report: Report, head: str) -> str:
    advice = (
        "These evals need a key, which that job does not get." if report.missing_secrets else ""
    )
    try:
        text = markdown.comment(report, limit=_ROOM, head=head, key_advice=advice)
    # The schema allows results that no check gives.
    except Exception:
        raise BadArtifact("its results contradict each other") from None
    if len(text.encode()) > _ROOM:
        raise BadArtifact("it does not fit in a comment")
    return text.partition("\n")[2]
