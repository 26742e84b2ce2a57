from importlib.util import find_spec

import click

from evalbot.cli import flags
from evalbot.errors import UsageError


@click.command("mcp")
def command() -> int:
    """Serve evalbot's tools to a coding agent, over standard input and output."""
    if find_spec("mcp") is None:
        raise UsageError(
            "the MCP server is an extra; install evalbot again with it, from a checkout "
            '(`pip install "path/to/evalbot[mcp]"`) or git (`pip install "evalbot[mcp] @ git+URL"`)'
        )
    from evalbot.mcp.server import server_for

    server_for(flags.open_repository().root).run()
    return 0
