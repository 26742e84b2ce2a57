from typing import Any

import click

from evalbot.cli import flags, process


@click.command("mutate")
@click.argument("selectors", metavar="[SELECTOR]...", nargs=-1)
@click.option(
    "--min-score",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit 1 if a step's evals kill less than this share of its mutants.",
)
@flags.sandbox_option
@flags.ref_option
@flags.json_flag
def command(
    selectors: tuple[str, ...],
    min_score: float | None,
    sandbox: Any,
    ref: str | None,
    as_json: bool,
) -> int:
    """Break code steps in small ways, and show the breaks that no eval catches.

    Exits 0 whatever survives, unless --min-score is given, and 3 if it could not run.
    """
    from evalbot.commands.invocation import from_root
    from evalbot.commands.mutate import mutate
    from evalbot.commands.progress import progress_for_stderr
    from evalbot.engine.options import Options
    from evalbot.report.json_report import json_report
    from evalbot.report.mutation import mutation_text

    options = Options(sandbox, progress=progress_for_stderr())
    with flags.open_repository() as repository:
        chosen = from_root(selectors, repository.root)
        report = process.complete(mutate(repository, chosen, ref, options, min_score))
    click.echo(json_report(report) if as_json else mutation_text(report))
    return report.exit_code
