from typing import TYPE_CHECKING

import click

from evalbot.cli import flags
from evalbot.cli.output import Outputs

if TYPE_CHECKING:
    from evalbot.app.options import Options


@click.command("check")
@click.option("--base", required=True, metavar="REF", help="The branch to be merged into.")
@click.option("--head", metavar="REF", help="The change. Default: the working tree.")
@flags.replaying
@flags.reporting
def command(base: str, head: str | None, options: "Options", outputs: Outputs) -> int:
    """Say what a change broke, against its merge base."""
    from evalbot.app.check import check

    with flags.open_repository() as repository:
        fork_point = repository.commit(repository.merge_base(base, head or "HEAD"))
        report = check(repository, fork_point, repository.version(head), options)
    return outputs.deliver(report)
