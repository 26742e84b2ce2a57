from datetime import datetime

import click

from evalbot.cli import flags, reading


@click.command("usage")
@click.option("--month", type=click.DateTime(["%Y-%m"]), metavar="YYYY-MM", help="Only this month.")
@flags.json_flag
def command(month: datetime | None, as_json: bool) -> int:
    """Show tokens and cost by model, step and month, the assistant's apart."""
    from evalbot.commands.usage import usage
    from evalbot.report import overview

    with flags.open_repository() as repository:
        found = usage(repository.root, f"{month:%Y-%m}" if month else None)
    return reading.say(found, as_json, overview.usage)
