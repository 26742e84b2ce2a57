import click

from evalbot.cli import flags
from evalbot.cli.output import Outputs


@click.command("list")
@click.argument("selectors", metavar="[SELECTOR]...", nargs=-1)
@flags.ref_option
@flags.json_flag
def command(selectors: tuple[str, ...], ref: str | None, as_json: bool) -> int:
    """List evals as current, stale or orphaned."""
    from evalbot.commands.invocation import from_root
    from evalbot.commands.listing import survey

    with flags.open_repository() as repository:
        report = survey(repository, "list", from_root(selectors, repository.root), ref)
    return Outputs(as_json).deliver(report)
