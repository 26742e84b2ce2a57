import click

from evalbot.cli import flags
from evalbot.cli.output import Outputs


@click.command("lint")
@flags.ref_option
@flags.json_flag
def command(ref: str | None, as_json: bool) -> int:
    """Validate the settings, workflows and evals."""
    from evalbot.commands.listing import survey

    with flags.open_repository() as repository:
        report = survey(repository, "lint", ref=ref)
    return Outputs(as_json).deliver(report)
