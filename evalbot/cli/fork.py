import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from evalbot.cli import flags, process, reading
from evalbot.values import JsonObject


def _text_or_file(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    from evalbot.limits import LARGEST_TEXT_MIB, read_within
    from evalbot.repo.version import decoded

    if given is None:
        return None
    # One word with a file's ending is a mistyped path far more often than a prompt.
    if not os.path.isfile(given) and (
        len(given.split()) != 1 or not Path(given).suffix or "{{" in given
    ):
        return given
    try:
        return decoded(read_within(given, LARGEST_TEXT_MIB), given)
    except OSError as error:
        raise click.BadParameter(f"{given} cannot be read: {error.strerror}") from None


def _params(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> JsonObject:
    from evalbot.json_text import parse_json

    params = {}
    for name, equals, value in (pair.partition("=") for pair in given):
        if not (name and equals):
            raise click.BadParameter("write it as NAME=VALUE, as in temperature=0.2")
        params[name] = value
        with suppress(ValueError):
            params[name] = parse_json(value)
    return params


@click.command("fork")
@click.argument("run")
@click.argument("step")
@click.option("--model", help="Ask this model.")
@click.option("--prompt", metavar="TEXT_OR_FILE", callback=_text_or_file, help="Use this prompt.")
@click.option(
    "--param",
    "params",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_params,
    help="Set one of the model's parameters.",
)
@flags.sandbox_option
@flags.json_flag
def command(run: str, step: str, sandbox: Any, as_json: bool, **change: Any) -> int:
    """Replay a recorded run from a step, with one change and no side effects."""
    from evalbot.commands.fork import Change, fork
    from evalbot.engine.options import Options
    from evalbot.report.comparison import forked

    with reading.open_history() as history:
        done = process.complete(fork(history, run, step, Change(**change), Options(sandbox)))
    reading.say(done, as_json, forked)
    return done.exit_code
