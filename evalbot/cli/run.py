from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalbot.cli import flags, process
from evalbot.cli.output import Outputs

if TYPE_CHECKING:
    from evalbot.api import ReplayKeywords
    from evalbot.results import Report


@click.command("run")
@click.argument("selectors", metavar="[SELECTOR]...", nargs=-1)
@flags.ref_option
@flags.dataset_option
@click.option("--batch", metavar="NAME", help="Run this batch of evalbot.yaml.")
@click.option(
    "--variant",
    metavar="REF_OR_DIR",
    help="Also replay on this commit, checkout or folder of changed files, and compare.",
)
@click.option(
    "--record", is_flag=True, help="Write the answers that egress lets through into the evals."
)
@click.option(
    "--coverage", is_flag=True, help="Show the code, prompt text and tools that no eval reaches."
)
@flags.replaying
@flags.reporting
def command(
    selectors: tuple[str, ...],
    ref: str | None,
    dataset: Path | None,
    batch: str | None,
    variant: str | None,
    record: bool,
    coverage: bool,
    replay: "ReplayKeywords",
    outputs: Outputs,
) -> int:
    """Replay evals: all, or those selected.

    A selector is an eval's id, a glob of ids, a workflow, WORKFLOW:STEP, tag:NAME or a file,
    which may be a one-off eval from anywhere.
    """
    from evalbot.api import arun

    work = arun(
        *selectors,
        ref=ref,
        dataset=dataset,
        batch=batch,
        variant=variant,
        record=record,
        coverage=coverage or outputs.lcov is not None,
        **replay,
    )
    report = process.complete(work)
    code = outputs.deliver_masked(report)
    if variant is not None and not outputs.as_json:
        _show_comparison(report)
    return code


def _show_comparison(report: "Report") -> None:
    from evalbot.report.comparison import comparison
    from evalbot.results.figures import VariantReport

    if isinstance(report, VariantReport):
        click.echo(f"\n{comparison(report.comparison)}")
