from pathlib import Path
from typing import Any

import click

from evalbot.cli import flags, process, reading


@click.command("judge")
@click.argument("selector", metavar="EVAL")
@flags.dataset_option
@click.option(
    "--repeat",
    type=click.IntRange(1, 100),
    default=3,
    show_default=True,
    help="Times to ask the judge about each output.",
)
@flags.no_cache_flag
@flags.sandbox_option
@flags.json_flag
def command(
    selector: str, dataset: Path | None, repeat: int, no_cache: bool, sandbox: Any, as_json: bool
) -> int:
    """Compare an eval's judges with people's scores, and with themselves.

    The scores come from `evalbot score`, or from the cases' `expected.human.NAME`.
    """
    from evalbot.commands.invocation import from_root, options_from
    from evalbot.commands.judge import judge
    from evalbot.commands.targets import Targets
    from evalbot.report.agreement import agreement_text

    options = options_from(progress=True, sandbox=sandbox, cache=not no_cache)
    with reading.open_history() as history:
        targets = Targets(from_root([selector], history.root), None, dataset, history.root)
        report = process.complete(judge(history, targets, repeat, options))
    reading.say(report, as_json, agreement_text)
    return report.exit_code
