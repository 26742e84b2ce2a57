"""A fix as a review with suggestions, which a click commits."""

import re

from evalbot.bot.forge import PullRequest, Suggestion
from evalbot.bot.job import Job
from evalbot.errors import EvalbotError
from evalbot.repo.patches import exact_text, lines_of
from evalbot.repo.repository import Repository
from evalbot.report.text import printable
from evalbot.results import LineEdit
from evalbot.values import digest

MOST_SUGGESTIONS = 10
# As GitHub shows it, whatever the runner's git is set to.
_DIFF = "-p", "--unified=3", "--no-renames", "--no-color"


def suggest(job: Job, pull: PullRequest, base: str, edits: list[LineEdit], title: str) -> None:
    """Posts the fix as suggestions.

    It does so only if all of the fix lies inside the diff, since no part was proven alone.
    """
    # Without the lines' numbers, so that a push which only moves them brings no second review.
    mark = f"<!-- evalbot suggested {digest([[e.path, e.old, e.new] for e in edits])[:16]} -->"
    together = " Add all of its parts to one batch." if len(edits) > 1 else ""
    # After a retry, the requests that a check may make are spent.
    if job.has_retried or len(edits) > MOST_SUGGESTIONS:
        return
    try:
        with job.open_repository() as repository:
            fork_point = repository.merge_base(base, pull.head.sha)
            found = [_suggestion(repository, fork_point, pull.head.sha, edit) for edit in edits]
        if all(found):
            job.forge.suggest(pull, mark, f"{title}.{together}", list(filter(None, found)))
    except EvalbotError as error:
        job.runner.annotate("notice", f"The fix is in the comment, and not suggested. {error}")


def _suggestion(repository: Repository, base: str, head: str, edit: LineEdit) -> Suggestion | None:
    if edit.old is None or edit.new is None:
        return None
    first, last, text = edit.line, edit.line + len(lines_of(edit.old)) - 1, edit.new
    if not edit.old:
        # A suggestion replaces lines, so an insertion takes a neighbour along.
        lines = lines_of(exact_text(repository.commit(head), edit.path) or "")
        first = last = max(edit.line - 1, 1)
        neighbour = "".join(lines[first - 1 : first])
        text = text + neighbour if edit.line == 1 else neighbour + text
    diff = repository.plumb("diff-tree", *_DIFF, base, head, "--", f":(literal){edit.path}")
    headers = re.findall(rb"^@@ \S+ \+(\d+)(?:,(\d+))? @@", diff, re.M)
    hunks = (range(int(start), int(start) + int(count or 1)) for start, count in headers)
    # Markdown would not carry a carriage return or another control character as it is.
    if printable(text) != text or not any(first in hunk and last in hunk for hunk in hunks):
        return None
    return Suggestion(repository.directory + edit.path, first, last, text)
