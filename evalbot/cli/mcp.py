import click

from evalbot.cli import flags


@click.command("mcp")
def command() -> int:
    """Serve evalbot's tools to a coding agent, over standard input and output."""
    from evalbot.mcp.server import server_for

    server_for(flags.open_repository().root).run()
    return 0
