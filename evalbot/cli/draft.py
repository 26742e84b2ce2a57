from typing import Any

import click

from evalbot.cli import flags, process
from evalbot.cli.writing import apply_edits


@click.command("draft")
@click.argument("target", metavar="[WORKFLOW[:STEP]]", required=False)
@click.option("--base", metavar="REF", help="Draft for what is untested of the change since it.")
@click.option("--no-cache", is_flag=True, help="Ask the model anew.")
@flags.sandbox_option
@flags.json_flag
def command(
    target: str | None, base: str | None, no_cache: bool, sandbox: Any, as_json: bool
) -> int:
    """Write draft evals from recorded runs, for one step or for the candidates.

    Overwrites nothing. Exits 3 if a draft was wanted and none could be written.
    """
    from evalbot.commands.check import versions
    from evalbot.commands.draft import draft
    from evalbot.commands.progress import progress_for_stderr
    from evalbot.engine.options import Options
    from evalbot.report.drafts import terminal
    from evalbot.report.json_report import json_line

    options = Options(sandbox, cache=not no_cache, progress=progress_for_stderr())
    with flags.open_repository() as repository:
        old, new = versions(repository, base, None) if base else (None, repository.working_tree())
        drafted = process.complete(draft(repository, new, target, options, base=old))
    apply_edits(repository.root, drafted.edits)
    click.echo(json_line(drafted.report.model_dump()) if as_json else terminal(drafted.report))
    return drafted.report.exit_code
