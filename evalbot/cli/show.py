from pathlib import Path

import click

from evalbot.cli import flags, reading
from evalbot.cli.writing import write_file


@click.command("show")
@reading.run_argument
@click.option("--worst", type=click.IntRange(0), default=5, help="How many results to show.")
@flags.html_option
@flags.json_flag
def command(run: str, worst: int, html: Path | None, as_json: bool) -> int:
    """Show a run's pass rates by check, its scores and its worst results, or its steps."""
    from evalbot.records.analysis.show import show
    from evalbot.report.overview import overview

    with reading.open_history() as history:
        found = history.find(run)
    if html:
        from evalbot.report.html.gathering import page_of_run

        write_file(html, page_of_run(found, history.root))
    return reading.say(show(history, found, worst), as_json, overview)
