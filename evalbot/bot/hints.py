"""The part of the comment that says which command answers each finding."""

import shlex
from collections.abc import Iterator

from evalbot.bot.forge import PullRequest
from evalbot.report import updates
from evalbot.report.headline import rank
from evalbot.report.markdown_text import Markdown, code
from evalbot.results import EvalResult, Report

MOST_HINTS = 20
LONGEST_HINT = 600


def typed(*words: str) -> Markdown:
    return code(shlex.join(["/eval", *words]))


def hints(report: Report, pull: PullRequest, *, can_apply: bool) -> Markdown | None:
    if pull.is_trusted:
        lines = [*_for_the_fix(report, can_apply), *_for_findings(report)]
    else:
        again = f"{typed('rerun', pull.head.sha)} checks this commit again, with the keys."
        lines = [again] if report.gate != "passed" and not report.missing_secrets else []
    lines = [line for line in dict.fromkeys(lines) if len(line) <= LONGEST_HINT]
    if not lines:
        return None
    listed = "".join(f"- {line}\n" for line in lines[:MOST_HINTS])
    closing = f"They need write access. {typed('help')} lists them all."
    return Markdown(f"#### Commands to type in a comment\n\n{listed}\n{closing}")


def _for_the_fix(report: Report, can_apply: bool) -> Iterator[str]:
    if can_apply:
        yield f"{typed('apply')} commits the fix; {typed('fix', '--pr')} opens a pull request."
    elif report.fixes:
        yield f"{typed('fix', '--pr')} opens a fix as a pull request."
    elif any(result.blocks and result.outcome == "failed" for result in report.evals):
        yield f"{typed('fix')} looks for a fix, with the assistant's help."
    if updates.is_offered(report):
        yield f"If you meant it, {typed('update')} commits evals that expect the new behaviour."
    if any(fix.revert for fix in report.fixes):
        yield f"{typed('fix', '--no-revert')} asks the assistant for a fix that keeps the change."


def _for_findings(report: Report) -> Iterator[str]:
    for result in sorted(report.evals, key=rank):
        if result.state == "draft":
            yield f"{typed('accept', result.id)} makes it count; {typed('discard', result.id)}."
        elif result.state == "on" and (hint := _for_eval(result, report)):
            yield hint
    if report.totals.error and not report.missing_secrets:
        yield f"{typed('rerun')} tries again."
    for step in report.uncovered:
        yield f"{typed('draft', f'{step.workflow}:{step.step}')} drafts an eval for that step."


def _for_eval(result: EvalResult, report: Report) -> str | None:
    name, retire = result.id, f"{typed('retire', result.id)} turns it off."
    renamed = {s.renamed_from: s.step for s in report.steps if s.workflow == result.workflow}
    if result.fit == "orphaned":
        step = (result.step and renamed.get(result.step)) or "STEP"
        return f"{typed('repoint', name, step)} points it at that step; {retire}"
    if result.fit == "stale":
        for old, new in renamed.items():
            if old and any(f"{path}.".startswith(f"steps.{new}.") for path in result.missing):
                return f"{typed('repoint', name, new)} follows the rename; {retire}"
        return f"{typed('recapture', name)} takes new fixtures from a run; {retire}"
    is_excused = result.measured or result.verdict in ("ignored", "flaky")
    if result.outcome == "failed" and not is_excused:
        wrong = f"{typed('wrong', name)} says what to edit if the eval is wrong."
        return f"{typed('ignore', name)} lets this failure pass; {wrong}"
    return None
