from pathlib import Path

import click

from evalbot.cli import process
from evalbot.report.text import for_log


@click.command("init")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where GitHub finds evalbot's action.")
@click.option(
    "--call",
    metavar="TARGET",
    help="Start from this function, agent or server: package.module:name or src/file.ts#export.",
)
def command(action: str | None, call: str | None) -> int:
    """Set up this repository: settings, GitHub workflows and a place to start.

    It starts from what --call names, else from the n8n exports or the app that it finds, else from
    a starter workflow with evals. It runs none of your code, and overwrites nothing.
    """
    from evalbot.commands.init import init

    done = init(Path.cwd(), process.environ, action, call)
    for line in done.findings:
        click.echo(for_log(line))
    for path in done.written:
        click.echo(for_log(f"wrote {path}"))
    for path in done.kept:
        click.echo(for_log(f"kept  {path}"))
    click.echo("\nNext:")
    for number, step in enumerate(done.next_steps, 1):
        click.echo(for_log(f"{number}. {step}"))
    return 0
