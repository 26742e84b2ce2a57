from pathlib import Path

import click

from evalbot.cli import process
from evalbot.errors import Problem, UsageError
from evalbot.report.text import for_log


@click.command("init")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where GitHub finds evalbot's action.")
@click.option(
    "--call",
    metavar="TARGET",
    help="Start from this function, agent or server: package.module:name or src/file.ts#export.",
)
@click.option(
    "--from",
    "config",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Convert this promptfoo config. Exits 1 if a part of it is not converted.",
)
def command(action: str | None, call: str | None, config: Path | None) -> int:
    """Set up this repository: settings, GitHub workflows and a place to start.

    It starts from what --call or --from names, else from the n8n exports or the app that it finds,
    else from a starter workflow with evals. It runs none of your code, and overwrites nothing.
    """
    from evalbot.commands.init import init

    unconverted: list[Problem] = []
    if config is None:
        done = init(Path.cwd(), process.environ, action, call)
    elif call:
        raise UsageError("give --call or --from, not both")
    else:
        from evalbot.commands.init.promptfoo import init_from

        done, unconverted = init_from(config, Path.cwd(), process.environ, action)
    for line in done.findings:
        click.echo(for_log(line))
    for path in done.written:
        click.echo(for_log(f"wrote {path}"))
    for path in done.kept:
        click.echo(for_log(f"kept  {path}"))
    if unconverted:
        click.echo("\nNot converted:")
    for problem in unconverted:
        click.echo(for_log(str(problem)))
    click.echo("\nNext:")
    for number, step in enumerate(done.next_steps, 1):
        click.echo(for_log(f"{number}. {step}"))
    return 1 if unconverted else 0
