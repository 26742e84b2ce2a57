"""The flags and arguments that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalbot.cli.output import Outputs

if TYPE_CHECKING:
    from evalbot.repo.repository import Repository

Command = Callable[..., int]

_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

json_flag = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
html_option = click.option("--html", type=_FILE, help="Write a page of the results to this file.")
dataset_option = click.option(
    "--dataset",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take the cases from this JSONL, JSON, YAML, CSV or Excel file.",
)
no_cache_flag = click.option(
    "--no-cache", is_flag=True, help="Neither read nor write cached model replies."
)
ref_option = click.option(
    "--ref", metavar="REF", help="Read this branch, tag or commit, not the working tree."
)
sandbox_option = click.option(
    "--sandbox", type=click.Choice(["auto", "docker", "local"]), help="Where code runs."
)


def reporting(command: Command) -> Command:
    """Gives the command `outputs`."""

    @json_flag
    @click.option("--markdown", type=_FILE, help="Write the pull-request comment to this file.")
    @click.option("--junit", type=_FILE, help="Write JUnit XML to this file.")
    @click.option("--lcov", type=_FILE, help="Write the coverage as LCOV to this file.")
    @click.option("--csv", type=_FILE, help="Write the results for a spreadsheet to this file.")
    @html_option
    @functools.wraps(command)
    def wrapped(**rest: Any) -> int:
        own = {name: rest.pop(name) for name in Outputs.__struct_fields__}
        return command(outputs=Outputs(**own), **rest)

    return wrapped


def replaying(command: Command) -> Command:
    """Gives the command `replay`, the keywords that the Python API takes."""

    @click.option("--repeat", type=click.IntRange(1, 1000), help="Samples to take of each eval.")
    @no_cache_flag
    @sandbox_option
    @click.option("--dry-run", is_flag=True, help="Show the selection and a cost estimate.")
    @click.option("--shard", metavar="I/N", help="Do part I of N, from 1.")
    @click.option("--label", help="A name for this run, kept with it.")
    @functools.wraps(command)
    def wrapped(no_cache: bool, **rest: Any) -> int:
        own = {name: rest.pop(name) for name in ("sandbox", "dry_run", "repeat", "shard", "label")}
        return command(replay=own | {"cache": not no_cache, "progress": True}, **rest)

    return wrapped


def open_repository() -> "Repository":
    from evalbot.commands.invocation import open_repository

    return open_repository()
