import os
from collections.abc import Callable
from typing import Any

import click

from evalbot.cli import flags, process
from evalbot.cli.writing import apply_edits
from evalbot.values import Json


def _json_or_file(_: click.Context, __: click.Parameter, given: str | None) -> Json:
    from evalbot.encoding import BadEncoding, decode
    from evalbot.json_text import strict_json
    from evalbot.limits import LARGEST_TEXT_MIB, read_within

    if given is None:
        return None
    is_file = os.path.exists(given)
    try:
        return strict_json(decode(read_within(given, LARGEST_TEXT_MIB)).text if is_file else given)
    except (OSError, BadEncoding, ValueError) as error:
        what = f"{given} cannot be read as JSON" if is_file else "it is neither a file nor JSON"
        raise click.BadParameter(f"{what}: {error}") from None


def _json_option(name: str, text: str) -> Callable[[flags.Command], flags.Command]:
    return click.option(name, metavar="JSON_OR_FILE", callback=_json_or_file, help=text)


@click.command("exec")
@click.argument("workflow", metavar="WORKFLOW[:NODE]")
@_json_option("--trigger", "What the run starts with.")
@_json_option("--inputs", "Inputs, over the workflow's defaults.")
@_json_option("--stubs", "Answers for tools, as in an eval.")
@click.option("--live", is_flag=True, help="Let mutating tools really run.")
@flags.sandbox_option
@flags.json_flag
def command(workflow: str, sandbox: Any, as_json: bool, **start: Any) -> int:
    """Run a workflow and record the run; without --trigger or --inputs, each of its examples."""
    from evalbot import loading
    from evalbot.commands.execute import Start, execute
    from evalbot.engine.options import Options
    from evalbot.report import runs

    with flags.open_repository() as repository:
        project = loading.load(repository.working_tree())
        done = process.complete(
            execute(repository.root, project, workflow, Start(**start), Options(sandbox))
        )
    apply_edits(repository.root, done.edits)
    if as_json:
        recorded = [run.model_dump() | {"status": run.status} for run in done.runs]
        click.echo(runs.as_json(runs=recorded, written=list(done.edits), warnings=done.warnings))
        return done.exit_code
    click.echo("\n\n".join(map(runs.steps_of, done.runs)))
    click.echo(runs.warning_lines(done.warnings), nl=False)
    if done.exit_code == 0:
        click.echo(f"\nNext: `evalbot make {done.runs[-1].id[-6:]} [STEP]` writes an eval from it.")
    return done.exit_code
