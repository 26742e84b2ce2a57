from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalbot.cli import flags, process
from evalbot.cli.output import Outputs

if TYPE_CHECKING:
    from evalbot.engine.options import Options
    from evalbot.results import Report


@click.command("run")
@click.argument("selectors", metavar="[SELECTOR]...", nargs=-1)
@flags.ref_option
@click.option(
    "--dataset",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take the cases from this JSONL, JSON or CSV file.",
)
@click.option("--batch", metavar="NAME", help="Run this batch of evalbot.yaml.")
@click.option(
    "--variant",
    metavar="REF_OR_DIR",
    help="Also replay on this commit, checkout or folder of changed files, and compare.",
)
@flags.replaying
@flags.reporting
def command(
    selectors: tuple[str, ...],
    ref: str | None,
    dataset: Path | None,
    batch: str | None,
    variant: str | None,
    options: "Options",
    outputs: Outputs,
) -> int:
    """Replay evals: all, or those selected.

    A selector is an eval's id, a glob of ids, a workflow, WORKFLOW:STEP, tag:NAME or a file,
    which may be a one-off eval from anywhere.
    """
    from evalbot.commands.run import run
    from evalbot.commands.storing import keep
    from evalbot.commands.targets import Targets

    with flags.open_repository() as repository:
        root = repository.root
        targets = Targets(flags.from_root(selectors, root), batch, dataset, files_from=root)
        if variant is not None:
            from evalbot.commands.variant import run_variant

            return _deliver_both(
                process.complete(run_variant(repository, targets, ref, variant, options)), outputs
            )
        report = process.complete(run(repository, targets, ref, options))
        stored = keep(report, repository)
    return outputs.deliver(report, stored=stored)


def _deliver_both(report: "Report", outputs: Outputs) -> int:
    from evalbot.privacy.masker import masked_answer
    from evalbot.report.comparison import comparison
    from evalbot.results.figures import VariantReport

    code = outputs.deliver(report)
    if isinstance(report, VariantReport) and not outputs.as_json:
        click.echo(f"\n{comparison(masked_answer(report.comparison))}")
    return code
