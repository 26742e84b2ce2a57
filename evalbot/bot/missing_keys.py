"""Model evals that wait for a key, because GitHub withholds secrets from this pull request."""

from typing import NamedTuple

from evalbot.bot.forge import PullRequest
from evalbot.results import Report
from evalbot.wording import quoted_names


class Advice(NamedTuple):
    for_status: str
    for_comment: str


def waiting_for_rerun(pull: PullRequest) -> str:
    return f"A maintainer can comment /eval rerun {pull.head.sha}"


def advice(report: Report, pull: PullRequest) -> Advice | None:
    """How to get the key to these evals.

    None where the usual advice, to add an Actions secret, would work.
    """
    if not report.missing_secrets:
        return None
    keys = quoted_names(report.missing_secrets, " and ")
    waiting, rerun = waiting_for_rerun(pull), f"`/eval rerun {pull.head.sha}`"
    if pull.is_from_fork:
        return Advice(
            f"{waiting} (needs {keys})",
            f"A pull request from a fork does not get {keys}. To run these evals, a maintainer "
            f"can review the commits and comment {rerun}.",
        )
    if pull.is_from_dependabot:
        return Advice(
            f"{waiting} or add {keys} to the Dependabot secrets",
            f"Dependabot does not get Actions secrets. Comment {rerun}, or add {keys} to the "
            "repository's Dependabot secrets too and re-run the job.",
        )
    return None


def only_keys_are_missing(report: Report) -> bool:
    errors = [result for result in report.evals if result.outcome == "error"]
    return report.exit_code == 3 and bool(errors) and all(error.lacks_key for error in errors)
