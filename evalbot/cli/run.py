import functools
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import astuple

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
    multiple=True,
    help="Also replay on this commit, checkout or folder of changed files, and compare.",
)
@click.option(
    "--model",
    metavar="NAME",
    multiple=True,
    help="Replay with this model in place of the steps' own, and compare.",
)
@click.option(
    "--record", is_flag=True, help="Write the answers that egress lets through into the evals."
)
@click.option(
    "--coverage", is_flag=True, help="Show the code, prompt text and tools that no eval reaches."
)
@click.option("--watch", is_flag=True, help="Then replay what each saved file touches.")
@flags.replaying
@flags.reporting
def command(
    selectors: tuple[str, ...],
    ref: str | None,
    dataset: Path | None,
    batch: str | None,
    variant: tuple[str, ...],
    model: tuple[str, ...],
    record: bool,
    coverage: bool,
    watch: bool,
    replay: "ReplayKeywords",
    outputs: Outputs,
) -> int:
    """Replay evals: all, or those selected.

    A selector is an eval's id, a glob of ids, a workflow, WORKFLOW:STEP, tag:NAME or a file,
    which may be a one-off eval from anywhere. Repeat --model and --variant for a grid of every
    combination.
    """
    from evalbot.api import arun

    run = functools.partial(
        arun,
        ref=ref,
        dataset=dataset,
        batch=batch,
        variant=variant,
        model=model,
        record=record,
        coverage=coverage or outputs.lcov is not None,
        **replay,
    )
    if not watch:
        return outputs.deliver_outcome(run(*selectors))
    if ref or batch or variant or record or replay["shard"]:
        raise click.UsageError("--watch takes no --ref, --batch, --variant, --record or --shard")
    return process.complete(_watch(run, selectors, dataset, outputs))


async def _watch(
    run: Callable[..., Awaitable["Report"]],
    selectors: tuple[str, ...],
    dataset: Path | None,
    outputs: Outputs,
) -> int:
    from evalbot.commands.watch import touched
    from evalbot.errors import EvalbotError
    from evalbot.report.text import for_log

    files = [path for path in astuple(outputs) if isinstance(path, Path)]
    async for wanted in touched(selectors, dataset, files):
        try:
            if wanted is None:
                click.echo("The files are valid again, and as they were last replayed.", err=True)
            else:
                outputs.deliver_masked(await run(*wanted))
        except EvalbotError as error:
            click.echo(for_log(f"error: {error}"), err=True)
        click.echo("\nWatching for changes; Ctrl-C stops.\n", err=True)
    return 0
