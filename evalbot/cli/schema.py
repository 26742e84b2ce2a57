import json
from pathlib import Path

import click


@click.command("schema")
@click.argument(
    "kind", required=False, type=click.Choice(["settings", "workflow", "eval", "decisions"])
)
@click.option("--write", is_flag=True, help="Write all of them to .evalbot/schemas/ instead.")
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def command(kind: str | None, write: bool) -> int:
    """Print a JSON Schema for editors; without KIND, all of them by name."""
    from evalbot.commands.schema_files import write_schemas
    from evalbot.loading.schemas import json_schemas
    from evalbot.repo.repository import find_root

    if write:
        for path in write_schemas(find_root(Path.cwd())):
            click.echo(f"wrote {path}")
        return 0
    schemas = json_schemas()
    click.echo(json.dumps(schemas[kind] if kind else schemas, indent=2))
    return 0
