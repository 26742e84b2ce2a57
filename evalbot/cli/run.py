from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalbot.cli import flags
from evalbot.cli.output import Outputs

if TYPE_CHECKING:
    from evalbot.app.options import Options


@click.command("run")
@click.argument("selectors", metavar="[SELECTOR]...", nargs=-1)
@flags.ref_option
@click.option(
    "--dataset",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take the cases from this JSONL, JSON or CSV file.",
)
@click.option("--batch", help="Run this batch of evalbot.yaml.")
@flags.replaying
@flags.reporting
def command(
    selectors: tuple[str, ...],
    ref: str | None,
    dataset: Path | None,
    batch: str | None,
    options: "Options",
    outputs: Outputs,
) -> int:
    """Replay evals: all, or those selected.

    A selector is an eval's id, a glob of ids, a workflow, WORKFLOW:STEP, tag:NAME or a file,
    which may be a one-off eval from anywhere.
    """
    from evalbot.app.run import run
    from evalbot.app.targets import Targets

    with flags.open_repository() as repository:
        root = repository.root
        targets = Targets(flags.from_root(selectors, root), batch, dataset, files_from=root)
        report = run(repository, targets, ref, options)
    return outputs.deliver(report)
