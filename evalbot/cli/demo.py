import tempfile
from pathlib import Path

import click

from evalbot.cli import flags, process
from evalbot.cli.output import Outputs


@click.command("demo")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="Make the repository in this new folder, and leave it there.",
)
@flags.reporting
def command(keep: Path | None, outputs: Outputs) -> int:
    """Check a breaking change to a small repository. Needs no key, network or Docker."""
    from evalbot.commands.demo import demo

    with tempfile.TemporaryDirectory(prefix="evalbot-demo-") as scratch:
        diff, report = process.complete(demo(keep or Path(scratch, "shop")))
    if not outputs.as_json:
        click.secho("A pull request tidies up a support workflow:\n", bold=True)
        for line in diff.splitlines():
            click.secho(f"  {line}".rstrip(), fg={"+": "green", "-": "red"}.get(line[:1]))
        click.secho("\n$ evalbot check --base main\n", bold=True)
    outputs.deliver(report)
    if not outputs.as_json:
        click.echo("\nNext: run `evalbot init` in your own repository.")
    # Catching the break is the demo's success.
    return 0 if report.gate == "failed" and not report.totals.error else 3
