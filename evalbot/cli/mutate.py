from typing import TYPE_CHECKING, Any

import click

from evalbot.cli import flags, process

if TYPE_CHECKING:
    from evalbot.results.mutation import PromptCost


@click.command("mutate")
@click.argument("selectors", metavar="[SELECTOR]...", nargs=-1)
@click.option("--prompts", is_flag=True, help="Drop each rule of the prompts. This asks models.")
@click.option("--dry-run", is_flag=True, help="With --prompts: only state the cost.")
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
    prompts: bool,
    dry_run: bool,
    min_score: float | None,
    sandbox: Any,
    ref: str | None,
    as_json: bool,
) -> int:
    """Break code steps or prompts in small ways, and show the breaks that no eval catches.

    Exits 0 whatever survives, unless --min-score is given, and 3 if it could not run.
    """
    from evalbot.commands.invocation import from_root
    from evalbot.commands.mutate import mutate
    from evalbot.commands.mutate_prompts import mutate_prompts
    from evalbot.commands.progress import progress_for_stderr
    from evalbot.engine.options import Options
    from evalbot.report.json_report import json_report
    from evalbot.report.mutation import cost_text, mutation_text

    if dry_run and not prompts:
        raise click.UsageError("--dry-run goes with --prompts; code is mutated for free")

    def announce(cost: "PromptCost") -> None:
        click.echo(cost_text(cost), err=True)

    options = Options(sandbox, dry_run=dry_run, progress=progress_for_stderr())
    with flags.open_repository() as repository:
        chosen = from_root(selectors, repository.root)
        report = process.complete(
            mutate_prompts(repository, chosen, ref, options, announce, min_score)
            if prompts
            else mutate(repository, chosen, ref, options, min_score)
        )
    click.echo(json_report(report) if as_json else mutation_text(report))
    return report.exit_code
