import os

import click

from evalbot.cli import flags


@click.command("github")
def command() -> int:
    """Act on a GitHub event; the action runs this."""
    from evalbot.github.main import main

    return main(flags.open_repository().root, os.environ)
