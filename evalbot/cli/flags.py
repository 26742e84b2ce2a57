"""The flags and arguments that several commands share."""

import functools
import os
from collections.abc import Callable, Sequence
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
    @html_option
    @functools.wraps(command)
    def wrapped(**rest: Any) -> int:
        own = {name: rest.pop(name) for name in ("as_json", "markdown", "junit", "html")}
        return command(outputs=Outputs(**own), **rest)

    return wrapped


def replaying(command: Command) -> Command:
    """Gives the command `options`."""

    @click.option("--repeat", type=click.IntRange(1, 1000), help="Samples to take of each eval.")
    @click.option("--no-cache", is_flag=True, help="Neither read nor write cached model replies.")
    @sandbox_option
    @click.option("--dry-run", is_flag=True, help="Show the selection and a cost estimate.")
    @click.option("--shard", metavar="I/N", callback=_shard, help="Do part I of N, from 1.")
    @click.option("--label", help="A name for this run, kept with it.")
    @functools.wraps(command)
    def wrapped(no_cache: bool, **rest: Any) -> int:
        from evalbot.cli.progress import progress_for_stderr
        from evalbot.engine.options import Options

        own = {name: rest.pop(name) for name in ("sandbox", "dry_run", "repeat", "shard", "label")}
        options = Options(cache=not no_cache, progress=progress_for_stderr(), **own)
        return command(options=options, **rest)

    return wrapped


def _shard(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    from evalbot.plan.shards import parse_shard

    return parse_shard(text)


def open_repository() -> "Repository":
    from evalbot.commands.schema_files import refresh_schemas
    from evalbot.repo.repository import Repository, find_root

    root = find_root(Path.cwd())
    refresh_schemas(root)
    return Repository(root, workspace=os.getenv("GITHUB_WORKSPACE"))


def from_root(selectors: Sequence[str], root: Path) -> list[str]:
    """A file is typed from the current folder, and known to evalbot from the root."""
    paths = {s: os.path.relpath(s, root) for s in selectors if os.path.exists(s)}
    return [
        paths[s] if s in paths and (os.path.isfile(s) or paths[s].startswith("evals")) else s
        for s in selectors
    ]
