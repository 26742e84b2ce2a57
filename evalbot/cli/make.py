from typing import Any

import click

from evalbot.cli import flags, process
from evalbot.cli.writing import apply_edits
from evalbot.report.text import for_log


@click.command("make")
@click.argument("run")
@click.argument("step", required=False)
@click.option("--name", help="The eval's name. Default: the step's, and the end of the run's id.")
@flags.sandbox_option
@flags.json_flag
def command(run: str, step: str | None, name: str | None, sandbox: Any, as_json: bool) -> int:
    """Write an eval from a recorded run: of one step, or of the whole workflow.

    RUN is an id, its last 4 or more characters, @1 for the newest recorded run, or a file.
    Overwrites nothing.
    """
    from evalbot import loading
    from evalbot.commands.make import make
    from evalbot.engine.options import Options
    from evalbot.report import runs

    with flags.open_repository() as repository:
        made = process.complete(
            make(
                repository.root,
                loading.load(repository.working_tree()),
                run,
                step,
                name,
                Options(sandbox),
            )
        )
    apply_edits(repository.root, made.edits)
    if as_json:
        click.echo(runs.as_json(id=made.id, file=made.file, run=made.run, warnings=made.warnings))
        return 0
    click.echo(for_log(f"wrote {made.file} from {made.run}"))
    click.echo(runs.warning_lines(made.warnings), nl=False)
    click.echo(for_log(f"\nNext: read its checks, then `evalbot run {made.id}`."))
    return 0
