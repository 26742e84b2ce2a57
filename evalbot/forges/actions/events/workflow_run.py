"""The end of a fork's or Dependabot's run, whose job could not write. Nothing is replayed here."""

from functools import partial
from urllib.parse import urlencode

from evalbot.bot import comment
from evalbot.bot.artifact import BadArtifact, fetch_report
from evalbot.bot.committing import tip
from evalbot.bot.evaluating import check_change
from evalbot.bot.hints import typed
from evalbot.bot.job import Job
from evalbot.bot.missing_keys import waiting_for_rerun
from evalbot.bot.publishing import skip
from evalbot.bot.pull_check import merged_sides
from evalbot.bot.shown import Shown
from evalbot.bot.standing import blocked_before
from evalbot.bot.status import CommitStatus
from evalbot.forges.actions.payloads import PullRequest, WorkflowRun, WorkflowRunEvent
from evalbot.forges.github.refusals import Refused
from evalbot.report import markdown
from evalbot.report.markdown_text import code, prose
from evalbot.results import Report

# The rest of a comment is left for what stands around the report.
_ROOM = 60_000


def handle(job: Job) -> int:
    event = job.event(WorkflowRunEvent)
    run, is_over = event.workflow_run, event.action == "completed"
    pulls = _pulls(job, run) if is_over and run.event == "pull_request" else []
    if not pulls:
        return skip(job, "The run is not for the head of a fork's or Dependabot's pull request.")

    plans = [_plan(job, pull) for pull in pulls]
    # One commit has one status, so it has to hold for each of its pull requests. It also outlasts
    # a change of base, which starts no job, so a green for another branch could be carried over.
    is_for_default = all(pull.base.ref == event.repository.default_branch for pull in pulls)
    is_empty = is_for_default and all(map(_selects_nothing, plans))
    bodies = [_body(job, run, *both, is_empty) for both in zip(pulls, plans, strict=True)]
    status = CommitStatus(job, run.head_sha)
    # Asked last, since a command may be checking the same commit.
    shown = [one for pull in pulls for one in comment.shown_for(job, pull.number, run.head_sha)]
    if not all(one.advisory for one in shown):
        return skip(job, "A job that may write has checked this commit already.")
    if is_empty:
        status.conclude(plans[0])
    else:
        status.set("pending", f"Not checked yet. {waiting_for_rerun(pulls[0])}")
    for pull, body in zip(pulls, bodies, strict=True):
        comment.keep_comment(job, pull.number, {run.head_sha}, body)
    job.runner.summarise(bodies[0])
    job.runner.set_outputs({"gate": "passed" if is_empty else "skipped"})
    return 3 if job.refusals else 0


def _pulls(job: Job, run: WorkflowRun) -> list[PullRequest]:
    """The payload names no pull request for a fork, and the artifact could name any."""
    if not (run.head_repository and run.head_branch):
        return []
    source = run.head_repository.full_name
    query = urlencode({"head": f"{source.partition('/')[0]}:{run.head_branch}", "per_page": 100})
    listed = job.api.send_with_retry(comment.PERMISSION, "GET", f"pulls?{query}")
    pulls = map(PullRequest.model_validate, listed)
    return [pull for pull in pulls if pull.head.sha == run.head_sha and not pull.is_trusted]


def _plan(job: Job, pull: PullRequest) -> Report:
    sides = partial(merged_sides, tip(job, pull.base.ref) or pull.base.sha, pull.head.sha)
    plan = check_change(job, sides, trusted=False, cache=False, dry_run=True)
    plan.estimate = None
    return plan


def _selects_nothing(plan: Report) -> bool:
    is_in_doubt = plan.problems or plan.error or plan.settings_untested
    return not (plan.steps or plan.evidence or plan.evals or plan.weakened or is_in_doubt)


def _body(job: Job, run: WorkflowRun, pull: PullRequest, plan: Report, is_empty: bool) -> str:
    head = pull.head.sha
    hidden = Shown(
        head=head, passed=is_empty, advisory=True, blocked=blocked_before(job, pull)
    ).line
    if is_empty:
        return markdown.comment(plan, head=head, name=job.name, link=job.run_url) + hidden
    name = f"{code(job.name)}: " if job.name else ""
    paragraphs = [
        f"{markdown.marker(job.name)}\n### ⏳ {name}Not checked yet: waiting for a maintainer",
        f"Review the commits, then comment {typed('rerun', head)} to check them with this "
        "repository's keys and settings.",
        *([prose(f"What it touches is not known: {plan.error}")] if plan.error else []),
        _advisory(job, run, plan.directory),
    ]
    return "\n\n".join(paragraphs) + "\n" + hidden


def _advisory(job: Job, run: WorkflowRun, directory: str) -> str:
    try:
        report = fetch_report(job, run.id, run.head_sha, directory)
        rendered = _rendered(report, run.head_sha)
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
