from typing import TYPE_CHECKING

import click

from evalbot.cli import flags, process
from evalbot.cli.output import Outputs
from evalbot.cli.writing import apply_edits

if TYPE_CHECKING:
    from evalbot.api import ReplayKeywords


@click.command("fix")
@click.option("--base", required=True, metavar="REF", help="The branch to be merged into.")
@click.option("--head", metavar="REF", help="The change. Default: the working tree.")
@click.option("--apply", "saves", is_flag=True, help="Write the fix to the working tree.")
@click.option("--no-revert", is_flag=True, help="Accept only a fix that keeps some of the change.")
@flags.replaying
@flags.reporting
def command(
    base: str,
    head: str | None,
    saves: bool,
    no_revert: bool,
    replay: "ReplayKeywords",
    outputs: Outputs,
) -> int:
    """Find a patch that mends what a change broke, and prove it by replay.

    \b
    Exit codes: 0 nothing blocks once the fix is applied, 1 something still does,
    2 invalid files or usage, 3 the check or the search was cut short.
    """
    from evalbot.commands.check import versions
    from evalbot.commands.fix import fix
    from evalbot.commands.invocation import options_from
    from evalbot.commands.keeping import keep

    if saves and head:
        raise click.UsageError("--apply edits the working tree, so it does not go with --head")
    options = options_from(**replay)
    with flags.open_repository() as repository:
        old, new = versions(repository, base, head)
        fixed = process.complete(fix(repository, old, new, options, may_revert=not no_revert))
        keep(fixed.report, repository)
    if saves and fixed.edits:
        apply_edits(repository.root, fixed.edits)
        fixed.report.fixes[0].applied = True
    outputs.deliver(fixed.report)
    return fixed.exit_code
