"""The command line: one file per command, each importing only when it runs."""

import importlib
from pathlib import Path

import click

from evalbot import __version__
from evalbot.cli import process
from evalbot.errors import EvalbotError, UsageError
from evalbot.privacy.masker import masked_answer
from evalbot.privacy.streams import masking_streams
from evalbot.report.text import for_log

_SECTIONS = {
    "Getting started": ("demo", "init", "doctor", "lint", "list", "schema"),
    "Testing a change": ("run", "check", "fix", "update", "decisions", "decide", "undo", "merge"),
    "Writing evals": ("exec", "import", "make", "draft", "mutate", "judge"),
    "Reading and comparing runs": (
        "runs",
        "show",
        "view",
        "diff",
        "trace",
        "score",
        "fork",
        "usage",
    ),
    "For other programs": ("github", "mcp"),
}
_COMMANDS = sorted(name for names in _SECTIONS.values() for name in names)
# A command is `command` in the module of its name, but for these.
_MODULES = {"exec": "execute", "import": "import_runs", "list": "listing"}


def _command(name: str) -> click.Command:
    module = importlib.import_module(f"{__name__}.{_MODULES.get(name, name)}")
    command: click.Command = module.command
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each command's first sentence is wrapped, where click would cut it off."""
        width = max(map(len, _COMMANDS))
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), _command(n).get_short_help_str(limit=200)) for n in names]
                )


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
    process.work_in(folder)


def exit_code_of(arguments: list[str]) -> int:
    """Runs a command and returns its exit code.

    Exit code 1 means "you broke it", so nothing else may end with it.
    """
    with masking_streams() as output, process.enforcing_limits():
        code = _code_of(arguments)
        # A reader such as `head` has had all that it wanted.
        if output.fault and not isinstance(output.fault, BrokenPipeError):
            click.echo(f"evalbot: cannot write its output: {output.fault.strerror}", err=True)
            return code or 3
        return code


def _code_of(arguments: list[str]) -> int:
    try:
        return int(evalbot.main(arguments, "evalbot", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except (click.Abort, KeyboardInterrupt):
        return 130
    except EvalbotError as error:
        click.echo(for_log(masked_answer(f"evalbot: {error}")), err=True)
        return 2 if isinstance(error, UsageError) else 3
    except Exception:
        import traceback

        click.echo(for_log(masked_answer(traceback.format_exc())), err=True)
        click.echo("evalbot: this is a bug in evalbot, not a result; please report it", err=True)
        return 3
