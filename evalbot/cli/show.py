import click

from evalbot.cli import flags, reading


@click.command("show")
@reading.run_argument
@click.option("--worst", type=click.IntRange(0), default=5, help="How many results to show.")
@flags.json_flag
def command(run: str, worst: int, as_json: bool) -> int:
    """Show a run's pass rates by check, its scores and its worst results, or its steps."""
    from evalbot.app.show import show
    from evalbot.report.overview import overview

    with reading.open_history() as history:
        return reading.say(show(history, run, worst), as_json, overview)
