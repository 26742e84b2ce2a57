from pathlib import Path

import click

from evalbot.cli.writing import print_undo
from evalbot.report.text import for_log, one_line


@click.command("undo")
@click.argument("saved_id", metavar="ID")
def command(saved_id: str) -> int:
    """Bring back the files that a command overwrote or deleted.

    That command printed the ID, in its line `undo:`. What is there now is saved in turn.
    """
    from evalbot.repo.repository import find_root
    from evalbot.repo.undo import Undo, save
    from evalbot.storage import FOLDER

    here = Path.cwd()
    root = here if (here / FOLDER / "undo").is_dir() else find_root(here)
    undo = Undo(root, saved_id)
    print_undo(save(root, undo.paths))
    click.echo(for_log("\n".join(map(one_line, undo.restore()))))
    return 0
