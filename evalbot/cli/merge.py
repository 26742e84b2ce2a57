from pathlib import Path

import click

from evalbot.cli import flags
from evalbot.cli.output import Outputs


@click.command("merge")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@flags.reporting
def command(files: tuple[Path, ...], outputs: Outputs) -> int:
    """Make one report from the JSON reports of all shards."""
    from evalbot.commands.merge import merge, read_report

    shards = [read_report(path) for path in files]
    return outputs.deliver(merge(shards), shards)
