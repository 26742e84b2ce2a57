"""What the commands that read stored runs share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import click

from evalbot.cli import flags

if TYPE_CHECKING:
    from evalbot.records.analysis.history import History
    from evalbot.results import Result

R = TypeVar("R", bound="Result")

run_argument = click.argument("run", default="@1")
eval_option = click.option("--eval", "key", metavar="KEY", help="An eval's id, or ID#CASE.")


def two_runs(command: flags.Command) -> flags.Command:
    return click.argument("before", required=False)(
        click.argument("after", required=False)(command)
    )


@contextmanager
def open_history() -> Iterator["History"]:
    from evalbot.records.analysis.history import History

    with flags.open_repository() as repository:
        yield History(repository)


def say(result: R, as_json: bool, render: Callable[[R], str]) -> int:
    from evalbot.privacy.masker import masked_answer
    from evalbot.report.json_report import json_line

    result = masked_answer(result)
    click.echo(json_line({"schema": 1} | result.model_dump()) if as_json else render(result))
    return 0
