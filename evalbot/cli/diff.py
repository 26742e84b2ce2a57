from pathlib import Path

import click

from evalbot.cli import flags, reading
from evalbot.cli.writing import write_file


@click.command("diff")
@reading.two_runs
@click.option("--cases", is_flag=True, help="Show every case in full.")
@flags.html_option
@flags.json_flag
def command(
    before: str | None, after: str | None, cases: bool, html: Path | None, as_json: bool
) -> int:
    """Compare two runs, by default the newest two with a case in common."""
    from evalbot.records.analysis.diff import diff
    from evalbot.report.comparison import comparison

    with reading.open_history() as history:
        old, new = history.find_two(before, after)
        found = diff(history, old, new)
    if html:
        from evalbot.report.html.gathering import page_of_comparison

        write_file(html, page_of_comparison(found, old, new, history.root))
    return reading.say(found, as_json, lambda found: comparison(found, cases))
