import click

from evalbot.cli import flags, reading


@click.command("diff")
@reading.two_runs
@click.option("--cases", is_flag=True, help="Show every case in full.")
@flags.json_flag
def command(before: str | None, after: str | None, cases: bool, as_json: bool) -> int:
    """Compare two runs, by default the newest two with a case in common."""
    from evalbot.app.diff import diff
    from evalbot.report.comparison import comparison

    with reading.open_history() as history:
        found = diff(history, before, after)
    return reading.say(found, as_json, lambda found: comparison(found, cases))
