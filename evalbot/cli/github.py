import click

from evalbot.cli import flags, process


@click.command("github")
def command() -> int:
    """Act on a GitHub event; the action runs this."""
    from evalbot.forges.actions.main import main

    # Python's default is to die on the spot, which would leave the commit's status pending.
    with process.exiting_on_signals():
        return main(flags.open_repository().root, process.environ, process.complete)
