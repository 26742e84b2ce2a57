from typing import TYPE_CHECKING

import click

from evalbot.cli import flags
from evalbot.cli.output import Outputs

if TYPE_CHECKING:
    from evalbot.api import ReplayKeywords


@click.command("check")
@click.option("--base", required=True, metavar="REF", help="The branch to be merged into.")
@click.option("--head", metavar="REF", help="The change. Default: the working tree.")
@click.option("--no-fix", is_flag=True, help="Do not look for a fix.")
@flags.replaying
@flags.reporting
def command(
    base: str, head: str | None, no_fix: bool, replay: "ReplayKeywords", outputs: Outputs
) -> int:
    """Say what a change broke, against its merge base."""
    from evalbot.api import acheck

    return outputs.deliver_outcome(acheck(base, head=head, fix=not no_fix, **replay))
