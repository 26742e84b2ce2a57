"""Writes the user's files for a command, and says how to get back what that replaces."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalbot.report.text import printable

if TYPE_CHECKING:
    from evalbot.repo.edits import Edits


def apply_edits(root: Path, edits: "Edits") -> None:
    from evalbot.repo.edits import apply

    apply(root, edits, print_undo)


def write_file(path: Path, text: str) -> None:
    """Writes the file that a flag such as `--junit FILE` names."""
    from evalbot.repo.edits import write_output
    from evalbot.repo.repository import find_root

    write_output(find_root(Path.cwd()), path, text.encode(), print_undo)


def print_undo(command: str) -> None:
    """Prints how to undo the command's writes.

    As the command ends, however it ends. Standard output may be JSON.
    """
    line = printable(f"undo: {command}")
    click.get_current_context().call_on_close(partial(click.echo, line, err=True))
