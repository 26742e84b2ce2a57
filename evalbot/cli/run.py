from typing import TYPE_CHECKING

import click

from evalbot.cli import flags
from evalbot.cli.output import Outputs

if TYPE_CHECKING:
    from evalbot.app.options import Options


@click.command("run")
@click.argument("selectors", metavar="[SELECTOR]...", nargs=-1)
@flags.ref_option
@flags.replaying
@flags.reporting
def command(
    selectors: tuple[str, ...], ref: str | None, options: "Options", outputs: Outputs
) -> int:
    """Replay evals: all, or those selected.

    A selector is an eval's id, a glob of ids, a workflow, WORKFLOW:STEP, tag:NAME or a file.
    """
    from evalbot.app.run import run

    with flags.open_repository() as repository:
        report = run(repository, flags.from_root(selectors, repository.root), ref, options)
    return outputs.deliver(report)
