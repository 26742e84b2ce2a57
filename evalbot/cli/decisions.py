import click

from evalbot.cli import flags

MOST_SHOWN = 10


@click.command("decisions")
@click.option("--all", "shows_all", is_flag=True, help="Not only the ten that matter most.")
@flags.ref_option
@flags.json_flag
def command(shows_all: bool, ref: str | None, as_json: bool) -> int:
    """List what waits for an answer: failures, evals that no longer fit, drafts and candidates."""
    from evalbot.commands.decisions import decisions
    from evalbot.report.decisions import terminal
    from evalbot.report.json_report import json_line
    from evalbot.report.runs import warning_lines

    with flags.open_repository() as repository:
        found, warnings = decisions(repository, repository.version(ref))
    click.echo(warning_lines(warnings), err=True, nl=False)
    listed = [decision.model_dump() for decision in found]
    most = None if shows_all else MOST_SHOWN
    click.echo(json_line({"decisions": listed}) if as_json else terminal(found, most))
    return 0
