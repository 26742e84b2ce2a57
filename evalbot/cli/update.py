from typing import Any

import click

from evalbot.cli import flags, process, reading
from evalbot.cli.writing import apply_edits


@click.command("update")
@click.argument("selectors", metavar="[SELECTOR]...", nargs=-1)
@click.option("--base", metavar="REF", help="Accept only what has changed since this branch.")
@click.option("--dry-run", is_flag=True, help="Replay and show the diff, but write nothing.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write cached model replies.")
@flags.sandbox_option
@flags.json_flag
def command(
    selectors: tuple[str, ...],
    base: str | None,
    dry_run: bool,
    no_cache: bool,
    sandbox: Any,
    as_json: bool,
) -> int:
    """Accept an intended change: rewrite exact expected values, fixtures and renamed names.

    \b
    Exit codes: 0 nothing is left to do, 1 something could not be updated,
    2 invalid files or usage, 3 an eval could not be replayed.
    """
    from evalbot.commands.check import versions
    from evalbot.commands.invocation import from_root
    from evalbot.commands.progress import progress_for_stderr
    from evalbot.commands.update import update
    from evalbot.engine.options import Options
    from evalbot.report.updates import terminal

    options = Options(sandbox, cache=not no_cache, progress=progress_for_stderr())
    with flags.open_repository() as repository:
        old, new = versions(repository, base, None) if base else (None, repository.working_tree())
        chosen = from_root(selectors, repository.root)
        updated = process.complete(update(repository, old, new, chosen, options))
    if updated.edits and not dry_run:
        apply_edits(repository.root, updated.edits)
        updated.report.applied = True
    reading.say(updated.report, as_json, terminal)
    return updated.report.exit_code
