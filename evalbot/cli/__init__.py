"""The command line: one file per command, each importing only when it runs."""

import gc
import importlib
import os
import sys
from pathlib import Path

import click

from evalbot import __version__
from evalbot.errors import EvalbotError, UsageError
from evalbot.report.text import for_log

# Inside a git hook these would aim git at the hook's repository, whatever `-C` says.
_GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


# Each command, and the module of this package that holds it as `command`.
_COMMANDS = {
    "check": "check",
    "decide": "decide",
    "decisions": "decisions",
    "demo": "demo",
    "diff": "diff",
    "draft": "draft",
    "exec": "execute",
    "fix": "fix",
    "fork": "fork",
    "github": "github",
    "import": "import_runs",
    "init": "init",
    "lint": "lint",
    "list": "listing",
    "make": "make",
    "mcp": "mcp",
    "merge": "merge",
    "mutate": "mutate",
    "run": "run",
    "runs": "runs",
    "schema": "schema",
    "score": "score",
    "show": "show",
    "trace": "trace",
    "usage": "usage",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(
            f"{__name__}.{_COMMANDS[cmd_name]}"
        ).command
        return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="%(version)s")
@click.option(
    "-C",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Work in this folder.",
)
def evalbot(folder: Path | None) -> None:
    """Replays the evals that a change touches, and says what it broke.

    \b
    Exit codes: 0 passed, 1 failed, 2 invalid files or usage, 3 could not be evaluated.
    """
    if folder:
        os.chdir(folder)


def main() -> None:
    for name in _GIT_LOCATIONS:
        os.environ.pop(name, None)
    # Looking for plug-ins reads every installed package's metadata, and one could see keys.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    # Imports and results live to the end, so looking for cycles among them is wasted.
    gc.set_threshold(200_000)
    code = exit_code_of(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


def exit_code_of(arguments: list[str]) -> int:
    """Exit code 1 means "you broke it", so nothing else may end with it."""
    try:
        return int(evalbot.main(arguments, "evalbot", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except (click.Abort, KeyboardInterrupt):
        return 130
    except EvalbotError as error:
        click.echo(for_log(f"evalbot: {error}"), err=True)
        return 2 if isinstance(error, UsageError) else 3
    except Exception:
        import traceback

        click.echo(for_log(traceback.format_exc()), err=True)
        click.echo("evalbot: this is a bug in evalbot, not a result; please report it", err=True)
        return 3
