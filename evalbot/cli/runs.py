import dataclasses

import click

from evalbot.cli import flags


@click.command("runs")
@click.option("--workflow", help="Only the runs of this workflow, or of its evals.")
@click.option("--limit", type=click.IntRange(1, 10**6), default=20, show_default=True)
@click.option("--score", metavar="NAME", help="Only the runs that have this score.")
@click.option("--min", "low", type=float, help="The lowest average of that score.")
@click.option("--max", "high", type=float, help="The highest.")
@flags.json_flag
def command(
    workflow: str | None,
    limit: int,
    score: str | None,
    low: float | None,
    high: float | None,
    as_json: bool,
) -> int:
    """List recorded runs and runs of evals, newest first."""
    from evalbot import loading
    from evalbot.commands.runs import list_runs
    from evalbot.commands.score import ScoreFilter
    from evalbot.records.store.runs import HOW_TO_RECORD
    from evalbot.report import runs, tables

    if score is None and (low, high) != (None, None):
        raise click.UsageError("--min and --max go with --score NAME")
    scored = None if score is None else ScoreFilter(score, low, high)
    with flags.open_repository() as repository:
        project = loading.load_with_problems(repository.version(None))
        listed = list_runs(repository.root, project, workflow, limit, scored)
    if as_json:
        found = list(map(runs.summary, listed.records))
        for summary, scores in zip(found, listed.scores.values(), strict=True):
            summary["scores"] = {name: dataclasses.asdict(each) for name, each in scores.items()}
        click.echo(runs.as_json(runs=found, has_more=listed.has_more, warnings=listed.warnings))
        return 0
    if score is None:
        click.echo(runs.table(listed.records) or f"No runs; {HOW_TO_RECORD}.")
    else:
        column = [f"{score} {tables.average(scores[score])}" for scores in listed.scores.values()]
        click.echo(runs.table(listed.records, column) or "No run has such a score.")
    if listed.has_more:
        click.echo("There are older ones; `--limit` shows more.")
    click.echo(runs.warning_lines(listed.warnings), nl=False, err=True)
    return 0
