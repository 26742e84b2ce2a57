"""`/eval compare`: the evals with other models, beside those that the steps name."""

from evalbot.bot.commands.target import CommandTarget
from evalbot.commands.grid import run_grid
from evalbot.commands.targets import Targets
from evalbot.records.masking import masked_report
from evalbot.report.grid_text import grid_comment
from evalbot.results import GridReport


def compare(target: CommandTarget, models: list[str]) -> None:
    """Only answers: no status follows from a model that the change does not use."""
    sha, options = target.version.sha, target.options
    report = target.job.complete(
        run_grid(target.repository, Targets(), sha, [], [None, *models], options)
    )
    if not isinstance(report, GridReport):
        target.answer.show(report)
        return
    target.answer.say(grid_comment(masked_report(report)))
    if report.error or report.gate == "error":
        target.answer.exit_code = 3
