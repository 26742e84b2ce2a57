"""`/eval update`: commits the edits that accept the change."""

from evalbot.bot.commands.target import CommandTarget
from evalbot.commands.update import update
from evalbot.privacy.masker import masked_answer
from evalbot.report import updates
from evalbot.report.details import clipped
from evalbot.report.markdown_text import block

_MOST_DIFF_LINES = 200
_MOST_NAMED = 30


def accept_change(target: CommandTarget, selectors: list[str]) -> None:
    if target.resume():
        return
    updated = target.job.complete(
        update(target.repository, target.base, target.version, selectors, target.options)
    )
    report, say = masked_answer(updated.report), target.answer.say
    say(*(f"{phrase[0].upper()}{phrase[1:]}." for phrase in report.updated))
    if updated.edits:
        say(block("\n".join(clipped(updates.diff_lines(report), _MOST_DIFF_LINES)), "diff"))
    else:
        say(updates.summary(report))
    left = [f"Not updated: {updates.line_for(one)}." for one in report.not_updated]
    say(*clipped(left, _MOST_NAMED), *report.warnings)
    target.answer.exit_code = report.exit_code
    if updated.edits:
        target.deliver(updated.edits, "Update evals for an intended change")
