from typing import TYPE_CHECKING

import click

from evalbot.cli import flags, process
from evalbot.cli.output import Outputs

if TYPE_CHECKING:
    from evalbot.engine.options import Options


@click.command("check")
@click.option("--base", required=True, metavar="REF", help="The branch to be merged into.")
@click.option("--head", metavar="REF", help="The change. Default: the working tree.")
@click.option("--no-fix", is_flag=True, help="Do not look for a fix.")
@flags.replaying
@flags.reporting
def command(base: str, head: str | None, no_fix: bool, options: "Options", outputs: Outputs) -> int:
    """Say what a change broke, against its merge base."""
    from evalbot.commands.check import check
    from evalbot.commands.storing import keep

    with flags.open_repository() as repository:
        # First, since the merge base may take a fetch, during which the files could change.
        change = repository.version(head)
        fork_point = repository.commit(repository.merge_base(base, head or "HEAD"))
        report = process.complete(
            check(repository, fork_point, change, options, "off" if no_fix else "unasked")
        )
        stored = keep(report, repository)
    return outputs.deliver(report, stored=stored)
