import click

from evalbot.cli import flags, reading


# So that a value such as -1 is not taken for a flag.
@click.command("score", context_settings={"ignore_unknown_options": True})
@click.argument("run")
@click.argument("name")
@click.argument("value")
@click.option("--comment", help="Why.")
@reading.eval_option
@flags.json_flag
def command(
    run: str, name: str, value: str, comment: str | None, key: str | None, as_json: bool
) -> int:
    """Give a run, or one of its evals, a score: a number, true or false, or a category."""
    from evalbot.commands.score import read_value, score
    from evalbot.report.text import for_log, one_line

    if flag := next((word for word in (name, value) if word.startswith("--")), None):
        raise click.NoSuchOption(flag)
    with reading.open_history() as history:
        given = score(history, run, name, read_value(value), comment, key)
    said = for_log(one_line(f"Scored {given.run}: {name} {value}"))
    return reading.say(given, as_json, lambda _: said)
