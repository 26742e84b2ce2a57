import json

import click


@click.command("schema")
@click.argument(
    "kind", required=False, type=click.Choice(["settings", "workflow", "eval", "decisions"])
)
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def command(kind: str | None) -> int:
    """Print a JSON Schema for editors; without KIND, all of them by name."""
    from evalbot.spec.schemas import json_schemas

    schemas = json_schemas()
    click.echo(json.dumps(schemas[kind] if kind else schemas, indent=2))
    return 0
