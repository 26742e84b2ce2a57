import dataclasses

import click

from evalbot.cli import flags, process
from evalbot.wording import plural

MOST_RUNS_LISTED = 20


def _pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [pair.rpartition("=") for pair in given]
    if not all(span and step for span, _, step in pairs):
        raise click.BadParameter("write it as SPAN=STEP, as in openai.chat=classify")
    return {span: step for span, _, step in pairs}


@click.command("import")
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option("--n8n", "url", metavar="URL", help="Fetch executions from there, with N8N_API_KEY.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=50,
    show_default=True,
    help="With --n8n: how many of the newest executions to fetch.",
)
@click.option("--workflow", help="The workflow that these are runs of.")
@click.option(
    "--map",
    "steps_by_span",
    metavar="SPAN=STEP",
    multiple=True,
    callback=_pairs,
    help="The step that spans of this name or glob stand for. May be repeated.",
)
@flags.json_flag
def command(
    files: tuple[str, ...],
    url: str | None,
    limit: int,
    workflow: str | None,
    steps_by_span: dict[str, str],
    as_json: bool,
) -> int:
    """Store runs from OTLP JSON traces, n8n executions, or JSONL shaped like fixtures."""
    from evalbot import loading
    from evalbot.commands.import_runs import Recent, import_runs
    from evalbot.records.importing.formats.source import Naming
    from evalbot.report import runs

    if bool(files) == (url is not None):
        raise click.UsageError("give either files or `--n8n URL`")
    naming, recent = Naming(workflow, steps_by_span), None if url is None else Recent(url, limit)
    with flags.open_repository() as repository:
        project = loading.load(repository.working_tree())
        done = process.complete(import_runs(repository.root, project, files, naming, recent))
    click.echo(runs.warning_lines(done.problems, "not imported"), nl=False, err=True)
    click.echo(runs.warning_lines(done.warnings), nl=False, err=True)
    if as_json:
        found = [runs.summary(run) | {"new": run.id not in done.known} for run in done.runs]
        problems, unmapped = (
            [dataclasses.asdict(each) for each in group] for group in (done.problems, done.unmapped)
        )
        click.echo(runs.as_json(runs=found, problems=problems, unmapped=unmapped))
        return done.exit_code
    if done.runs:
        click.echo(runs.table(done.runs[-MOST_RUNS_LISTED:]))
    click.echo(runs.warning_lines(done.unmapped, "left out"), nl=False)
    known = f"; {len(done.known):,} stored before" if done.known else ""
    click.echo(f"Imported {plural(len(done.runs) - len(done.known), 'run')}{known}.")
    return done.exit_code
